-- One row per session, with a number that changes when any of its rows does. It reads no text.
with

-- A sync adds rows of higher ids, and forgetting takes rows away.
sighted as (
    select session_id, hash(count(*), max(row_id)) as mark from archived.requests group by session_id
    union all
    select session_id, hash(count(*), max(row_id), 1) from archived.parts group by session_id
    union all
    select session_id, hash(count(*), max(row_id), 2) from archived.results group by session_id
    union all
    select session_id, hash(count(*), max(row_id), 3) from archived.edits group by session_id
    union all
    select session_id, hash(count(*), max(row_id), 4) from archived.calls group by session_id
    -- Another session can take over a request or a message, or change a name.
    union all
    select session_id, hash(summed) from staging.rated_spend as summed
    union all
    select session_id, hash(described) from sessions as described
    union all
    select session_id, hash(health) from session_health as health
)

select
    session_id,
    project,
    project_path,
    coalesce(strftime(started_at at time zone 'UTC', '%Y-%m'), 'unknown') as month,
    version,
    requests + coalesce(messages, 0) + coalesce(calls, 0) as size,
    epoch(last_at) as last_at
from sessions
join (select session_id, cast(sum(mark) as varchar) as version from sighted group by session_id) using (session_id)
left join (select session_id, messages, calls, last_at from session_health) using (session_id)
order by started_at, session_id
