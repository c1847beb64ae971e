-- One row per model that has two cache lifetimes, with what its selected requests would have cost with only one of them.
with

chosen as (
    select
        model,
        requests.cost_usd,
        -- An hour would have saved the misses after shorter gaps.
        if(cause = 'idle' and idle_seconds <= 3600 and missed_tokens > 1024, least(missed_tokens, steps.cache_write_tokens), 0) as saved,
        -- Five minutes would have lost the reads after longer ones.
        if(lasts_an_hour and idle_seconds > 300, steps.cache_read_tokens, 0) as lost,
        steps.cache_write_tokens - steps.cache_write_1h_tokens as short_writes,
        steps.cache_write_1h_tokens as long_writes,
        read_rate,
        write_rate,
        write_1h_rate
    from staging.request_steps as steps
    join (select request_id, cost_usd from billed) as requests using (request_id)
    where write_1h_rate > write_rate
)

select
    model,
    count(*) as requests,
    cast(sum(cost_usd) as decimal(18, 6)) as cost_usd,
    cast(sum(cost_usd) + sum(case when {is_long}
        then short_writes * (write_1h_rate - write_rate) - saved * (write_1h_rate - read_rate)
        else lost * (write_rate - read_rate) - long_writes * (write_1h_rate - write_rate)
    end) / 1e12 as decimal(18, 6)) as other_usd
from chosen
group by model
order by cost_usd desc, model
