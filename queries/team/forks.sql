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

-- name: staging_copied_messages
-- An OpenCode fork's copies keep their times, and so are older than their session. Those that are billed go by their requests.
with

timed as (
    select origin, message_id, created_at < started_at and seniority > min(seniority) over alike as is_copy
    from pushed.timeline
    join pushed.standings using (origin, session_id)
    join (select origin, session_id, started_at from pushed.sessions) as starts using (origin, session_id)
    where agent in ('opencode', 'kilo')
    window alike as (partition by created_at, role)
)

select origin, message_id
from timed
where is_copy and not exists (select 1 from archived.requests as billed where billed.request_id = timed.message_id)

-- name: pushed_copied_requests
select origin, request_id from archived.requests semi join staging.copied_requests using (request_id)
union
select origin, message_id from staging.copied_messages
