-- One rule by which a session's health score is below 100.
--
-- session_id: The session.
-- penalty: The rule, under agentsview's name for it.
-- points: What it takes off.
-- occurrences: How often the rule applied.
-- message_ids: The messages at which it did, in order.
select *
from staging.penalties
