-- One row per row of `usage`, with its cost at the `prices` in force at its time, for its tier and context size.
with

-- Integers are exact like decimals, and thirty times quicker. Dollars per million tokens times a million is
-- pico-dollars per token.
rates as (
    select
        model,
        tier,
        region,
        source as price_source,
        coalesce(valid_from - date '1970-01-01', -1000000) as first_day,
        coalesce(valid_to - date '1970-01-01', 10000000) as last_day,
        from_minute,
        to_minute,
        case when above_context > 0 then above_context else -1 end as above_context,
        coalesce(up_to_context, 10000000000000) as up_to_context,
        cast(input_usd_per_mtok * 1000000 as bigint) as input_rate,
        cast(output_usd_per_mtok * 1000000 as bigint) as output_rate,
        cast(cache_read_usd_per_mtok * 1000000 as bigint) as read_rate,
        cast(cache_write_usd_per_mtok * 1000000 as bigint) as write_rate,
        cast(cache_write_1h_usd_per_mtok * 1000000 as bigint) as write_1h_rate,
        cast(web_search_usd * 1000000 as bigint) * 1000000 as search_rate
    from {prices}
),

-- A request with no time has a price only where the rate has never changed.
timed as (
    select
        *,
        coalesce(epoch_us(requested_at) // 86400000000, -1000000) as earliest_day,
        coalesce(epoch_us(requested_at) // 86400000000, 10000000) as latest_day,
        coalesce(epoch_us(requested_at) // 60000000 % 1440, 0) as minute
    from {usage}
)

select
    timed.*,
    price_source,
    above_context,
    input_rate,
    output_rate,
    read_rate,
    write_rate,
    write_1h_rate,
    search_rate,
    -- Each request is rounded once, halves away from zero.
    (
        input_tokens * input_rate
        + output_tokens * output_rate
        + cache_read_tokens * read_rate
        + (cache_write_tokens - cache_write_1h_tokens) * write_rate
        + cache_write_1h_tokens * write_1h_rate
        + web_searches * search_rate
        + 500000
    ) // 1000000 as cost_microdollars
from timed
left join rates
    on rates.model = timed.model
    and rates.tier = timed.tier
    and rates.region = timed.region
    and earliest_day >= first_day
    and latest_day <= last_day
    and minute >= from_minute
    and minute < to_minute
    and band_tokens > above_context
    and band_tokens <= up_to_context
