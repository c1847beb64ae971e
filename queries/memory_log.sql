-- One entry in the log that a tracedecay store keeps of changes to its facts.
--
-- store: The store that has it.
-- entry_id: Its number.
-- logged_at: When it was logged.
-- op: Such as `add`, `update`, `remove` or `feedback`.
-- fact_id: The fact.
-- detail: More about it, as JSON.
select * replace (staging.mask(detail) as detail)
from stored.memory_log
