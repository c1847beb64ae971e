-- One row per source of the rates with which the selected requests were priced.
select
    price_source as source,
    string_agg(distinct model, ', ' order by model) as models,
    cast(sum(requests) as bigint) as requests,
    cast(sum(cost_usd) as decimal(18, 6)) as cost_usd
from selected
where price_source is not null
group by price_source
order by cost_usd desc, source
