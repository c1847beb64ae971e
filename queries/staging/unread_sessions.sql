-- One row per session from a store that has no logged usage, and whose text has not been archived.
select session_id
from staging.session_facts
semi join staging.unbilled_sessions using (session_id)
anti join staging.session_ends using (session_id)
where source_rank > 0 and not is_guess
