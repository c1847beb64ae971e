-- One row per model of the selected requests, with what they cost and what they would have cost at other prices.
select
    logged_model as model,
    cast(sum(coalesce(request_count, 1)) as bigint) as requests,
    cast(sum(logged_microdollars) * 0.000001 as decimal(18, 6)) as cost_usd,
    cast(sum(cost_microdollars) * 0.000001 as decimal(18, 6)) as other_usd
from ({priced})
where logged_microdollars is not null and cost_microdollars is not null
group by logged_model
order by cost_usd desc, model
