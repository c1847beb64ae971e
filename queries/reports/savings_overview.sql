-- One row: the extent of the selected savings, and the values to filter by, with repeats, in order of first use.
with

firsts as (
    select project, tool, store, min(day) as first_day, max(day) as last_day, sum(saved_usd) as saved_usd
    from selected
    group by project, tool, store
)

select
    min(first_day) as first_day,
    max(last_day) as last_day,
    max(last_day) as last_main_day,
    count(*) > 0 as has_rows,
    sum(saved_usd) as total_usd,
    list(project order by first_day, project) filter (project is not null) as projects,
    list(tool order by first_day, tool) filter (tool is not null) as tools,
    list(store) as stores
from firsts
