-- One row per request that carries its thread's context: how that has grown, and what its parts cost in micro-dollars.
-- An epoch runs from one compaction to the next.
with

summaries as (
    select session_id, ordinal, row_number() over (partition by session_id order by ordinal) as summaries
    from staging.message_order
    where kind = 'summary'
),

ordered as (
    select
        requests.session_id,
        request_id,
        requests.ordinal,
        requested_at,
        model,
        context_tokens,
        cache_read_tokens,
        cache_write_tokens,
        cache_write_1h_tokens,
        input_rate,
        read_rate,
        write_rate,
        write_1h_rate,
        case when not is_output_partial then output_tokens - coalesce(reasoning_tokens, 0) end as reply_tokens,
        (output_tokens * output_rate + 500000) // 1000000 as output_cost,
        cost_microdollars - output_cost - web_searches * search_rate // 1000000 as input_cost,
        row_number() over in_order as step,
        lag(context_tokens) over in_order as context_before,
        coalesce(summaries, 0) > lag(coalesce(summaries, 0)) over in_order as follows_summary,
        coalesce(follows_summary or context_tokens < 0.7 * context_before, true) as starts_epoch
    from staging.placed_requests as requests
    asof left join summaries on summaries.session_id = requests.session_id and summaries.ordinal < requests.ordinal
    -- An advisor is asked on the side.
    where not (is_aggregate or is_input_unknown or contains(request_id, ':advisor-')) and context_tokens > 0
    window in_order as (partition by requests.session_id order by requests.ordinal, requested_at, line, request_id)
),

grown as (
    select
        *,
        cast(sum(starts_epoch::int) over so_far as integer) as epoch,
        if(starts_epoch, context_tokens, greatest(context_tokens - context_before, 0)) as growth,
        -- The newest tokens are those that were not read from the cache.
        context_tokens - cache_read_tokens as fresh_tokens,
        least(cache_read_tokens * read_rate / 1e6, input_cost) as read_cost,
        case when starts_epoch then input_cost else
            coalesce((input_cost - read_cost) * least(growth, fresh_tokens) / nullif(fresh_tokens, 0), 0)
            + coalesce(read_cost * greatest(growth - fresh_tokens, 0) / nullif(cache_read_tokens, 0), 0)
        end as entry_cost
    from ordered
    window so_far as (partition by session_id order by step)
),

carried as (
    select *, coalesce((input_cost - entry_cost) / nullif(sum(growth) over in_epoch - growth, 0), 0) as carry_rate
    from grown
    window in_epoch as (partition by session_id, epoch order by step)
)

select
    *,
    -- What a token that enters here costs, now and on each later request of its epoch.
    case when count(input_cost) over backwards > 0
        then coalesce(entry_cost, 0) / nullif(growth, 0) + sum(carry_rate) over backwards - carry_rate
    end as token_cost,
    row_number() over backwards as requests
from carried
window backwards as (partition by session_id, epoch order by step desc)
