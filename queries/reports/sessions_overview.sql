-- One row: the extent of the selected sessions or messages, and the values to filter by, with repeats, in order of first use.
with

firsts as (
    select agent, project, min(day) as first_day, max(day) as last_day, sum(cost_usd) as cost_usd
    from selected
    group by agent, project
)

select
    min(first_day) as first_day,
    max(last_day) as last_day,
    max(last_day) as last_main_day,
    count(*) > 0 as has_rows,
    sum(cost_usd) as total_usd,
    list(agent order by first_day, agent) filter (agent is not null) as agents,
    list(project order by first_day, project) filter (project is not null) as projects
from firsts
