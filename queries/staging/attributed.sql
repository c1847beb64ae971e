-- One row per session, kind and name, with its micro-dollars. A session's rows add up to its cost.
with

billed as materialized (
    select
        session_id,
        max(requested_at) as last_at,
        sum(cost_microdollars) as total,
        sum((output_tokens * output_rate + 500000) // 1000000) as output,
        sum(web_searches * search_rate // 1000000) as searches
    from staging.priced_requests
    group by session_id
),

known as materialized (
    select session_id, kind, name, sum(microdollars) as microdollars from staging.item_costs group by all
    union all
    select session_id, 'output', 'output', output from billed
    union all
    select session_id, 'tool', 'web search fee', searches from billed where searches > 0
),

rest as (
    select session_id, 'unattributed', 'no context logged', any_value(total) - coalesce(sum(microdollars), 0) as microdollars
    from billed
    join known using (session_id)
    group by session_id
)

select session_id, kind, name, cast(microdollars as bigint) as microdollars, last_at
from (from known union all from rest where microdollars != 0)
join billed using (session_id)
where microdollars is not null
