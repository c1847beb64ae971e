-- One row per request of the contested sessions. As on one machine, a session's best source wins whole, but for
-- requests that every source knows by the provider's id. What a fork repeats under new ids is left out.
with

ranked as (
    select rows.*, seniority, arrival, min(source_rank) over (partition by session_id) as best_rank
    from {table} as rows
    join pushed.standings using (origin, session_id)
    anti join pushed.copied_requests using (origin, request_id)
)

select * exclude (seniority, arrival, best_rank)
from ranked
where has_provider_id or source_rank = best_rank
qualify row_number() over (
    partition by request_id
    order by source_rank, output_tokens desc, coalesce(input_tokens, 0) + cache_read_tokens + cache_write_tokens desc,
        cost_usd is null, seniority, arrival
) = 1
