-- One row per group of the selected messages that no logged usage covers. Without groups, no row if there are none.
select
    {keys}count(*) as messages,
    cast(sum(input_tokens) as bigint) as input_tokens,
    cast(sum(output_tokens) as bigint) as output_tokens,
    case when min(basis) = max(basis) then min(basis) else 'mixed' end as basis,
    bool_or(is_approximate) as is_approximate,
    count(*) - count(cost_usd) as unpriced_messages,
    cast(sum(cost_usd) as decimal(18, 6)) as cost_usd
from unlogged
{grouping}
having count(*) > 0
order by {order}
