-- One row per request that carries its thread's context: how much of that had been cached, and how long before.
with

compared as (
    select
        *,
        -- Where no writes are logged, the provider caches the whole prompt by itself.
        lag(case
            when session_id in (select session_id from staging.context_steps where cache_write_tokens > 0)
                then cache_read_tokens + cache_write_tokens
            when session_id in (select session_id from staging.context_steps where cache_read_tokens > 0) then context_tokens
        end) over in_order as cached_before,
        sum(carry_rate) over in_order as carried_rate,
        first(context_tokens) over in_order as first_context,
        model != lag(model) over in_order as is_new_model,
        (epoch_us(requested_at) - lag(epoch_us(requested_at)) over in_order) / 1e6 as idle_seconds,
        lag(case when cache_write_tokens > 0 then cache_write_1h_tokens > 0 end ignore nulls) over in_order as lasts_an_hour
    from staging.context_steps
    window in_order as (partition by session_id order by step)
)

select
    session_id, request_id, requested_at, model, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, input_rate,
    read_rate, write_rate, write_1h_rate, idle_seconds, coalesce(lasts_an_hour, false) as lasts_an_hour,
    step, output_cost, carried_rate, coalesce(entry_cost / nullif(growth, 0), 0) as entry_rate,
    if(kind = 'reply', message_id, null) as message_id,
    -- Of a compacted context, only the opening was there before.
    least(coalesce(cached_before, 0), context_tokens, if(starts_epoch, first_context, context_tokens)) - cache_read_tokens
        as missed_tokens,
    case
        when is_new_model then 'model_switch'
        when starts_epoch then 'compaction'
        when idle_seconds > if(lasts_an_hour, 3600, 300) then 'idle'
        else 'prefix_changed'
    end as cause
from compared
left join (select session_id, ordinal, message_id, kind from staging.message_order) using (session_id, ordinal)
