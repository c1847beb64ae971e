-- What `staging/families` and `staging/copied_requests` read, for the contested sessions of all machines together.

-- name: archived_requests
select * from pushed.fingerprints semi join pushed.standings using (origin, session_id)

-- name: staging_session_facts
select session_id, min(ancestor_session_id) as ancestor_session_id, min(started_at) as started_at
from pushed.sessions
left join (select distinct origin, session_id, ancestor_session_id from archived.requests) as forks
    using (origin, session_id)
where session_id in (select session_id from pushed.standings)
group by session_id

-- name: pushed_copied_requests
select distinct origin, request_id from archived.requests semi join staging.copied_requests using (request_id)
