-- One row per group of the selected requests.
select
    {keys}cast(coalesce(sum(requests), 0) as bigint) as requests,
    cast(coalesce(sum(input_tokens), 0) as bigint) as input_tokens,
    cast(coalesce(sum(output_tokens), 0) as bigint) as output_tokens,
    cast(coalesce(sum(cache_read_tokens), 0) as bigint) as cache_read_tokens,
    cast(coalesce(sum(cache_write_tokens), 0) as bigint) as cache_write_tokens,
    cast(case when count(*) = 0 then 0 else sum(cost_usd) end as decimal(18, 6)) as cost_usd,
    cast(coalesce(sum(unpriced_requests), 0) as bigint) as unpriced_requests
from selected
{grouping}
order by {order}
