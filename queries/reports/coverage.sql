-- One row per agent: how much of its files was read, and what came of them.
with

files as (
    select
        agent,
        count(*) as files,
        count(*) filter (not is_present) as deleted_files,
        cast(sum(bad_lines) as bigint) as bad_lines,
        cast(sum(unknown_records) as bigint) as unknown_records
    from sources
    group by agent
),

billed as (
    select
        agent,
        count(distinct session_id) as sessions,
        cast(sum(requests) as bigint) as requests,
        cast(sum(partial_requests) as bigint) as partial_requests
    from spend
    group by agent
)

select
    files.*,
    coalesce(sessions, 0) as billed_sessions,
    coalesce(requests, 0) as requests,
    coalesce(partial_requests, 0) as partial_requests
from files
left join billed using (agent)
order by agent
