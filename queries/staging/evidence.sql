-- One row per signal, at the message that shows it.
with

-- In a log, each message and each result takes a place.
edits as (
    select session_id, message_id, tool_call_id, number, ordinal + number as place, unnest(paths) as path
    from staging.call_facts
),

churned as (
    select *
    from edits
    qualify place - lag(place, 2) over (partition by session_id, path order by number) < 10
)

select session_id, 'failure' as signal, message_id, tool_call_id, name as detail
from staging.call_facts
where is_failed

union all

select session_id, 'retry', message_id, tool_call_id, name
from staging.call_facts
where is_retry

union all

select session_id, 'failure_streak', message_id, tool_call_id, name
from staging.call_facts
where streak = 3

union all

select session_id, 'runaway_loop', arg_min(message_id, number), arg_min(tool_call_id, number), arg_min(name, number)
from staging.call_facts
where is_in_loop
group by session_id

union all

select session_id, 'edit_churn', arg_min(message_id, number), arg_min(tool_call_id, number), path
from churned
group by session_id, path

union all

select session_id, unnest(list_filter(['compaction', if(is_mid_task, 'mid_task_compaction', null)], lambda one: one is not null)),
    message_id, null, null
from staging.compaction_facts

union all

select session_id, 'context_pressure', peak_message_id, null, null
from staging.session_counts
where peak_context_tokens * 10 > window_tokens * 9

union all

select session_id, signal, message_id, null, null
from staging.prompt_signals
