-- One row per selected session that a person started. Its money includes its subagents'.
select
    session_id,
    title,
    agent,
    project,
    last_at,
    messages,
    calls,
    failure_share,
    outcome,
    score,
    grade,
    total_wasted_usd as wasted_usd,
    total_cost_usd as cost_usd,
    coalesce(is_starred, false) as is_starred,
    coalesce(labels, []) as labels
from selected
left join (
    select session_id, bool_or(kind = 'star') as is_starred, list(value order by value) filter (kind = 'label') as labels
    from marks
    group by session_id
) using (session_id)
where parent_session_id is null
    and (is_starred or not {is_starred})
    and (list_contains(labels, {label}) or {label} = '')
