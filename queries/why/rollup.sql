-- One row per kind and name of thing that the selected sessions paid for. Each rollup but `kind` covers only a part.
with

links as (
    select session_id as session, url, count(*) over (partition by session_id) as shared_by
    from pull_requests
),

types as (
    select child_session_id as session_id, min(target) as name
    from context_items
    where child_session_id is not null
    group by child_session_id
)

select 'kind' as rollup, kind as name, count(distinct session) as sessions, null::bigint as items, null::bigint as tokens, sum(cost_usd) as cost_usd
from attribution
group by kind
union all
select 'tool', min(name), count(distinct session), null, null, sum(cost_usd)
from attribution
where kind = 'tool'
group by lower(name)
union all
select target_kind, target, count(distinct session), count(*), sum(tokens), sum(cost_usd)
from items
where target_kind != 'subagent' and target is not null
group by target_kind, target
union all
select 'subagent', coalesce(types.name, 'unnamed'), count(distinct session), count(distinct session_id), null, sum(cost_usd)
from attribution
left join types using (session_id)
where session_id != session
group by 2
union all
select 'branch', coalesce(branch, 'No branch'), count(distinct session), null, null, sum(cost_usd)
from chosen_spend
group by 2
union all
-- A session's cost is shared evenly among its pull requests.
select 'pull_request', url, count(distinct session), null, null, cast(sum(cost_usd / shared_by) as decimal(18, 6))
from attribution
join links using (session)
group by url
