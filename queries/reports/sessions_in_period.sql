-- One row of `session_health` per session that was at work in the period, or had a subagent that was.
-- Its messages, prompts, calls, failures and money are the period's. All else is of the whole session.
-- A team's filters choose among these as dates do.
with

paid as (select session_id, sum(cost_usd) as cost_usd from period_spend group by session_id),

said as (
    select session_id, count(*) as messages, count(*) filter (kind in ('prompt', 'delegation')) as prompts
    from period_messages
    group by session_id
),

called as (
    select
        session_id,
        count(*) as calls,
        count(*) filter (is_failed) as failures,
        sum(cost_usd) filter (is_failed or is_retry) as wasted_usd
    from period_calls
    group by session_id
),

-- Some agents give their messages no times. Those count on the session's last day.
ended as (
    select session_id, said.session_id is null or epoch(started_at) >= coalesce({first_second}, 0) as is_whole
    from period_ends
    left join said using (session_id)
),

clipped as (
    select
        whole.* replace (
            if(is_whole, whole.messages, coalesce(said.messages, 0)) as messages,
            if(is_whole, whole.prompts, coalesce(said.prompts, 0)) as prompts,
            if(is_whole, whole.calls, coalesce(called.calls, 0)) as calls,
            if(is_whole, whole.failures, coalesce(called.failures, 0)) as failures,
            if(is_whole, whole.failure_share, called.failures / called.calls) as failure_share,
            cast(if(paid.session_id is null, 0 * whole.cost_usd, paid.cost_usd) as decimal(18, 6)) as cost_usd,
            cast(if(is_whole, whole.wasted_usd, coalesce(called.wasted_usd, 0 * whole.wasted_usd)) as decimal(18, 6)) as wasted_usd
        ),
        coalesce(paid.session_id, said.session_id, ended.session_id) is not null as is_active
    from all_sessions as whole
    left join paid on paid.session_id = whole.session_id
    left join said on said.session_id = whole.session_id
    left join called on called.session_id = whole.session_id
    left join ended on ended.session_id = whole.session_id
)

select * exclude (is_active) replace (
    cast(if(parent_session_id is null, sum(cost_usd) over family, cost_usd) as decimal(18, 6)) as total_cost_usd,
    cast(if(parent_session_id is null, sum(wasted_usd) over family, wasted_usd) as decimal(18, 6)) as total_wasted_usd
)
from clipped
where is_active or session_id in (select root_session_id from clipped where is_active)
window family as (partition by root_session_id)
