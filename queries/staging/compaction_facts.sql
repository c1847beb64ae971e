-- One row per compaction: a logged summary or, in a session that logs none, a context that falls below 70%.
with

sized as (
    select
        *,
        lag(context_tokens ignore nulls) over in_order as tokens_before,
        first_value(context_tokens ignore nulls) over (in_order rows between current row and unbounded following) as tokens_after,
        sum(calls) over in_order as calls_before,
        bool_or(kind = 'summary') over (partition by session_id) as logs_them
    from staging.message_facts
    window in_order as (partition by session_id order by ordinal)
),

found as materialized (
    select session_id, message_id, ordinal, created_at, logs_them as is_logged, tokens_before, tokens_after, calls_before
    from sized
    where case when logs_them then kind = 'summary' else context_tokens < 0.7 * tokens_before end
),

-- The same two tools are at work in the ten calls before it and the five after.
resumed_tools as (
    select session_id, found.message_id
    from found
    join staging.call_facts using (session_id)
    where is_logged and number between calls_before - 9 and calls_before + 5
    group by session_id, found.message_id, name
    having bool_or(number <= calls_before) and bool_or(number > calls_before)
)

select found.* exclude (calls_before), coalesce(tools, 0) >= 2 as is_mid_task
from found
left join (select session_id, message_id, count(*) as tools from resumed_tools group by all) using (session_id, message_id)
