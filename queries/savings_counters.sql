-- One project's lifetime counter in tracedecay. It overlaps `savings` and was once counted gross: never add the two.
--
-- store: The store that has it.
-- project_path: The project's folder.
-- saved_tokens: The counter.
select *
from stored.savings_counters
