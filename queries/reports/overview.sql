-- One row: the extent of the selected requests, and the values to filter by, with repeats, in order of first use.
with

firsts as (
    select agent, account, model, project, branch, min(day) as first_day, max(day) as last_day,
        max(day) filter (is_logged) as last_logged_day, sum(cost_usd) as cost_usd
    from (
        select agent, account, model, project, branch, day, cost_usd, true as is_logged from selected
        union all
        select agent, account, model, project, branch, day, null, false from unlogged
    )
    group by agent, account, model, project, branch
)

select
    min(first_day) as first_day,
    max(last_day) as last_day,
    coalesce(max(last_logged_day), max(last_day)) as last_main_day,
    count(*) > 0 as has_rows,
    sum(cost_usd) as total_usd,
    list(agent order by first_day, agent) filter (agent is not null) as agents,
    list(model order by first_day, model) filter (model is not null) as models,
    list(project order by first_day, project) filter (project is not null) as projects,
    list(account) filter (account is not null) as accounts,
    list(branch) filter (branch is not null) as branches
from firsts
