-- The part of each session's attribution that falls in the selected period.

-- name: spent
select session_id, session, sum(chosen_spend.cost_usd) as cost_usd, sum(requests) < any_value(whole) as is_split
from chosen_spend
join (select session_id, sum(requests) as whole from spend group by session_id) using (session_id)
group by session_id, session

-- name: spans
select session_id, min(step) as first_step, max(step) as last_step, sum(output_usd) as output_usd
from chosen_steps
where session_id in (select session_id from spent where is_split)
group by session_id

-- name: rates
select session_id, step, entry_usd_per_token as entry, carried_usd_per_token as carried
from context_steps
where session_id in (select session_id from spans)

-- name: lives
select
    whole.*,
    step >= first_step as is_new,
    step + requests - 1 as end_step,
    greatest(step, first_step - 1) as opening_step,
    least(step + requests - 1, last_step) as closing_step
from context_items as whole
join spans using (session_id)
where step <= last_step and step + requests > first_step

-- name: held
-- An item's cost is its entry and its carrying, and the period has a part of each. With inner joins, DuckDB would pair
-- the rates with each other first.
select
    lives.* exclude (is_new, end_step, opening_step, closing_step) replace (
        closing_step - opening_step + is_new::int as requests,
        cast(cost_usd * coalesce(
            (if(is_new, entered.entry, 0) + closing.carried - opening.carried)
                / nullif(entered.entry + ended.carried - entered.carried, 0),
            0
        ) as decimal(18, 6)) as cost_usd
    )
from lives
left join rates as entered on entered.session_id = lives.session_id and entered.step = lives.step
left join rates as ended on ended.session_id = lives.session_id and ended.step = end_step
left join rates as opening on opening.session_id = lives.session_id and opening.step = opening_step
left join rates as closing on closing.session_id = lives.session_id and closing.step = closing_step

-- name: items
select *, root_session_id as session from context_items where session_id in (select session_id from spent where not is_split)
union all
select *, root_session_id from held

-- name: known
select session_id, kind, name, sum(cost_usd) as cost_usd from held group by all
union all
select session_id, 'output', 'output', output_usd from spans

-- name: attribution
select session_id, session, kind, name, parts.cost_usd
from (
    select session_id, kind, name, cost_usd
    from cost_attribution
    where session_id in (select session_id from spent where not is_split)
    union all
    from known
    union all
    select session_id, 'unattributed', 'no context logged', any_value(spent.cost_usd) - coalesce(sum(known.cost_usd), 0) as rest
    from spent
    left join known using (session_id)
    where is_split
    group by session_id
    having rest != 0
) as parts
join spent using (session_id)
where parts.cost_usd is not null
