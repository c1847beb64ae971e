-- One row per model at one kind of rate: its tokens by bucket, and the mean rate of each, even of an empty one.
-- A model without a price has rates of 0, so a move to it is a change of mix, and not of the number of requests.
select
    concat_ws(' ', model, tier, rates.region, rates.above_context, cost_usd is null) as cell,
    sum(requests) as requests,
    cast(coalesce(sum(cost_usd), 0) * 1000000 as bigint) as microdollars,
    [
        sum(input_tokens), sum(cache_read_tokens), sum(cache_write_tokens - cache_write_1h_tokens), sum(cache_write_1h_tokens),
        sum(output_tokens), sum(web_searches)
    ] as amounts,
    [
        weighted_avg(coalesce(rates.input, 0), input_tokens + 1e-9),
        weighted_avg(coalesce(rates.read, 0), cache_read_tokens + 1e-9),
        weighted_avg(coalesce(rates.write, 0), cache_write_tokens - cache_write_1h_tokens + 1e-9),
        weighted_avg(coalesce(rates.write_1h, 0), cache_write_1h_tokens + 1e-9),
        weighted_avg(coalesce(rates.output, 0), output_tokens + 1e-9),
        weighted_avg(coalesce(rates.search, 0), web_searches + 1e-9)
    ] as rates
from {period}
group by cell
order by cell
