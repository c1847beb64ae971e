-- One row per session, quarter-hour, branch, model and rates. It is cached, and updated session by session.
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
    cast(cast(sum(cost_microdollars) as decimal(18, 0)) * 0.000001 as decimal(18, 6)) as cost_usd,
    {'above_context': above_context, 'region': region, 'input': input_rate, 'output': output_rate, 'read': read_rate,
        'write': write_rate, 'write_1h': write_1h_rate, 'search': search_rate} as rates,
    cast(sum(cache_write_1h_tokens) as bigint) as cache_write_1h_tokens,
    cast(sum(web_searches) as bigint) as web_searches,
    cast(coalesce(sum(reasoning_tokens), 0) as bigint) as reasoning_tokens,
    min(requested_at) as first_at,
    max(requested_at) as last_at,
    arg_max(context_tokens, requested_at) as last_context_tokens
from staging.priced_requests
group by started_at, session_id, branch, model, tier, price_source, above_context, region, input_rate, output_rate,
    read_rate, write_rate, write_1h_rate, search_rate
