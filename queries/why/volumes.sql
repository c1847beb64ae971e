-- One row per model at one kind of rate: its priced tokens by bucket, and the mean rate of each, even of an empty one.
select
    concat_ws(' ', model, tier, rates.region, rates.above_context) as cell,
    sum(requests) as requests,
    cast(sum(cost_usd) * 1000000 as bigint) as microdollars,
    [
        sum(input_tokens), sum(cache_read_tokens), sum(cache_write_tokens - cache_write_1h_tokens), sum(cache_write_1h_tokens),
        sum(output_tokens), sum(web_searches)
    ] as amounts,
    [
        weighted_avg(rates.input, input_tokens + 1e-9),
        weighted_avg(rates.read, cache_read_tokens + 1e-9),
        weighted_avg(rates.write, cache_write_tokens - cache_write_1h_tokens + 1e-9),
        weighted_avg(rates.write_1h, cache_write_1h_tokens + 1e-9),
        weighted_avg(rates.output, output_tokens + 1e-9),
        weighted_avg(rates.search, web_searches + 1e-9)
    ] as rates
from {period}
where cost_usd is not null
group by cell
order by cell
