-- One row per further session that could own, or could have copied, a request of those in `working.requests`.
select session_id
from archived.requests
where request_id in (select request_id from working.requests)
union
select session_id
from archived.requests
where line_fingerprint is not null and line_fingerprint in (select line_fingerprint from working.requests)
union
select session_id
from staging.families
where family in (select family from staging.families semi join working.sessions using (session_id))
except
select session_id
from working.sessions
