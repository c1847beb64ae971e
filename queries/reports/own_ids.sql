-- One row per given session, with the ids by which a fork's copies of its messages, calls and requests are known.
with

own as (
    select session_id, part_id as id from staging.unique_parts
    union all
    select session_id, tool_call_id from staging.unique_calls
    union all
    select session_id, 'usage:' || request_id from staging.unique_requests where {has_usage}
),

held as (
    select session_id, part_id as id from archived.parts
    union all
    select session_id, tool_call_id from archived.calls
    union all
    select session_id, 'usage:' || request_id from archived.requests where {has_usage}
),

-- A summary names its session by one line. If that is no message, it may be of any session, and nothing shows it.
strays as (
    select ({sessions})[1] as session_id, 'title:' || part_id as id
    from archived.titles
    anti join archived.parts using (part_id)
    where session_id is null and part_id is not null
)

select session_id, list(id)
from (from own union all from strays)
anti join (select id from held where {keeps_shared} and session_id not in {sessions}) using (id)
where session_id in {sessions}
group by session_id
