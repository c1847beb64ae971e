-- One row per project or session whose cost differs between the two periods, the largest difference first.
select {key}, sum(before_usd) as before_usd, sum(after_usd) as after_usd, sum(after_usd - before_usd) as change_usd
from (
    select project, session, 0 as before_usd, cost_usd as after_usd from after_rows
    union all
    select project, session, cost_usd, 0 from before_rows
)
where before_usd + after_usd is not null
group by {key}
having change_usd != 0
order by abs(change_usd) desc, {key}
limit {limit}
