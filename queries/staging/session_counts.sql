-- One row per session that has messages: its sizes, and how it ends.
with

by_messages as (
    select
        session_id,
        count(*) as messages,
        count(*) filter (kind not in ('injected', 'result', 'command', 'shell')) as turns,
        count(*) filter (kind in ('prompt', 'delegation')) as prompts,
        count(*) filter (calls > 0) as calling_replies,
        sum(least(gap_seconds, 300)) filter (gap_seconds > 0) as active_seconds,
        max(created_at) as last_at,
        max(context_tokens) as peak_context_tokens,
        arg_max(message_id, context_tokens) as peak_message_id,
        arg_max(
            {'message_id': message_id, 'is_reply': kind not in ('prompt', 'delegation'),
                'is_error': kind = 'error' or coalesce(is_api_error, false), 'gives_up': coalesce(gives_up, false)},
            ordinal
        ) filter (kind in ('prompt', 'delegation', 'reply', 'error') or is_api_error) as ending
    from staging.message_facts
    group by session_id
),

main_models as (
    select session_id, arg_min(model, (-uses, first_ordinal)) as model
    from (
        select session_id, model, count(*) as uses, min(ordinal) as first_ordinal
        from staging.message_facts
        where model is not null
        group by session_id, model
    )
    group by session_id
),

-- A request's cost is shared equally among the calls that it made.
by_calls as (
    select
        session_id,
        count(*) as calls,
        max(streak) as longest_failure_streak,
        arg_max(streak, number) as final_failure_streak,
        cast(sum(cost_microdollars // replies.calls) filter (is_failed or is_retry) as bigint) as wasted_microdollars
    from staging.call_facts
    join staging.message_facts as replies using (session_id, message_id)
    group by session_id
),

automated as (
    select session_id
    from archived.parts
    where kind in ('prompt', 'delegation') and regexp_matches(
        text, '^(Warmup$|Respond with exactly: OK$|Reply with exactly OK\.$|You are a code reviewer\.)'
    )
),

compacted as (
    select session_id, max(tokens_before) as compacted_from
    from staging.compaction_facts
    where is_logged
    group by session_id
)

select
    by_messages.*,
    model,
    coalesce(calls, 0) as calls,
    coalesce(longest_failure_streak, 0) as longest_failure_streak,
    coalesce(final_failure_streak, 0) as final_failure_streak,
    wasted_microdollars,
    prompts <= 1 and session_id in (from automated) as is_automated,
    -- Claude runs with a window of 200,000 or of a million, and only the session shows which.
    case
        when contains(model, 'claude') then case
            when peak_context_tokens > 200000 then 1000000
            when compacted_from is null and regexp_matches(model, '\[1m\]|opus-4[-.][6-9]\b|claude-[a-z]+-[5-9]') then 1000000
            else 200000
        end
        when regexp_matches(model, 'gemini-[2-9]|gpt-4\.1') then 1000000
        when regexp_matches(model, '\bgpt-5') then case when peak_context_tokens > 272000 then 1000000 else 272000 end
        when regexp_matches(model, '\b(o3|o4-mini)\b') then 200000
        when regexp_matches(model, '\bgpt-4(o|-turbo)') then 128000
    end as window_tokens
from by_messages
left join main_models using (session_id)
left join by_calls using (session_id)
left join compacted using (session_id)
