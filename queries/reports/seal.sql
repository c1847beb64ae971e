-- One row per day of a period, with digests of its requests and of their cost. Neither depends on where a row is stored.
with

spelled as (
    select
        cast(requested_at at time zone {zone} as date) as day,
        request_id,
        request_count,
        cast(cost_usd * 1000000 as bigint) as microdollars,
        json_array(
            request_id, session_id, agent, project, branch, model, epoch_us(requested_at), request_count, input_tokens,
            output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, web_searches
        )::text as usage
    from requests
    where epoch_us(requested_at) between {first} and {last}
)

select
    day::text as day,
    cast(coalesce(sum(request_count), 0) as bigint) as requests,
    cast(sum(microdollars) as bigint) as microdollars,
    sha256(string_agg(sha256(usage), '' order by usage)) as usage_digest,
    sha256(string_agg(coalesce(microdollars::text, 'unpriced'), ',' order by usage, microdollars)) as cost_digest
from spelled
group by day
order by day
