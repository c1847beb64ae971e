-- One row per signal, with its message's place and time.
select evidence.*, ordinal, created_at
from staging.evidence
join staging.message_order using (session_id, message_id)
