-- One row per session that has no logged usage of its own.
select session_id
from staging.session_facts
anti join staging.session_spend using (session_id)
