-- What the Why page offers as the SQL of a panel whose last step is not a query. These read only public tables.

-- name: change
-- Each period's volumes and cost by model. The factors are worked out from these and the rates in `prices`.
select
    period, model, tier, sum(requests) as requests, sum(input_tokens) as input_tokens,
    sum(cache_read_tokens) as cache_read_tokens, sum(cache_write_tokens) as cache_write_tokens,
    sum(output_tokens) as output_tokens, sum(cost_usd) as cost_usd
from (select 'before' as period, * from before_rows union all select 'after', * from after_rows)
group by period, model, tier
order by period desc, model, tier

-- name: to
-- The tokens that are priced again, each request at the other model's rates on its date.
select
    model, sum(requests) as requests, sum(input_tokens) as input_tokens, sum(cache_read_tokens) as cache_read_tokens,
    sum(cache_write_tokens) as cache_write_tokens, sum(output_tokens) as output_tokens, sum(cost_usd) as cost_usd
from selected
group by model
order by cost_usd desc nulls last, model

-- name: cache
-- Each request's use of the cache, which is priced again. The gap to the one before says what would have been kept.
select session_id, requested_at, model, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, cost_usd
from billed
order by session_id, requested_at

-- name: plan
-- Each month's cost, which is set against its share of the subscription.
select strftime(day, '%Y-%m') as month, sum(requests) as requests, coalesce(sum(cost_usd), 0) as cost_usd
from selected
group by 1
order by 1

-- name: budgets
-- Each project's cost by day. A budget sums the days of its period, and its forecast follows the last four weeks.
select day, project, sum(unpriced_requests) as unpriced_requests, sum(cost_usd) as cost_usd
from selected
group by day, project
order by day desc, project

-- name: chargeback
-- Each project's cost. Its client is the first in config.toml with a pattern that fits it.
select project, sum(requests) as requests, sum(unpriced_requests) as unpriced_requests, sum(cost_usd) as cost_usd
from selected
group by project
order by cost_usd desc nulls last, project

-- name: audit
-- The lines that count. The others are in the agents' files alone, and `workbench audit --lines` lists them.
select source_file, source_line, request_id, is_output_partial, cost_usd
from requests
order by source_file, source_line
