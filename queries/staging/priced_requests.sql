-- One row per billed request, with its cost at the rates in force at its time, for its tier and context size.
with

timed as (
    select
        *,
        date '1970-01-01' + cast(epoch_us(requested_at) // 86400000000 as integer) as utc_day,
        coalesce(epoch_us(requested_at) // 60000000 % 1440, 0) as utc_minute
    from staging.unique_requests
)

select
    timed.*,
    prices.source as price_source,
    -- Tokens times dollars per million is micro-dollars. Each request is rounded once, halves away from zero.
    cast(
        cast(
            input_tokens * input_usd_per_mtok
            + output_tokens * output_usd_per_mtok
            + cache_read_tokens * cache_read_usd_per_mtok
            + (cache_write_tokens - cache_write_1h_tokens) * cache_write_usd_per_mtok
            + cache_write_1h_tokens * cache_write_1h_usd_per_mtok
            + web_searches * 1000000 * web_search_usd
            as decimal(18, 0)
        ) * 0.000001
        as decimal(18, 6)
    ) as cost_usd
from timed
left join given.prices
    on prices.model = timed.model
    and prices.tier = timed.tier
    and prices.region = timed.region
    and coalesce(utc_day, date '1970-01-01') >= coalesce(valid_from, date '1970-01-01')
    and coalesce(utc_day, date '9999-12-31') <= coalesce(valid_to, date '9999-12-31')
    and utc_minute >= from_minute
    and utc_minute < to_minute
    and greatest(context_tokens, 1) > above_context
    and context_tokens <= coalesce(up_to_context, 9000000000000000000)
