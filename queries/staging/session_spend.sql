-- One row per session, quarter-hour, branch, model and rate source. It is cached, and updated session by session.
select
    make_timestamptz(epoch_us(requested_at) // 900000000 * 900000000) as started_at,
    session_id,
    branch,
    model,
    tier,
    price_source,
    cast(sum(coalesce(request_count, 1)) as bigint) as requests,
    cast(sum(case when cost_microdollars is null then coalesce(request_count, 1) else 0 end) as bigint) as unpriced_requests,
    cast(sum(cast(is_output_partial as integer)) as bigint) as partial_requests,
    cast(sum(input_tokens) as bigint) as input_tokens,
    cast(sum(output_tokens) as bigint) as output_tokens,
    cast(sum(cache_read_tokens) as bigint) as cache_read_tokens,
    cast(sum(cache_write_tokens) as bigint) as cache_write_tokens,
    cast(cast(sum(cost_microdollars) as decimal(18, 0)) * 0.000001 as decimal(18, 6)) as cost_usd
from staging.priced_requests
group by started_at, session_id, branch, model, tier, price_source
