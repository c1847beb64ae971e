-- One row per session and rule that costs it points.
with

rules (signal, penalty, points_each, free, cap) as (
    values
        ('errored', 'outcome_errored', 30, 0, 30),
        ('abandoned', 'outcome_abandoned', 15, 0, 15),
        ('failure', 'tool_failure_signals', 3, 0, 30),
        ('retry', 'tool_retries', 5, 0, 25),
        ('edit_churn', 'edit_churn', 4, 0, 20),
        ('failure_streak', 'consecutive_failures', 10, 0, 10),
        ('compaction', 'compactions', 5, 1, 15),
        ('mid_task_compaction', 'mid_task_compactions', 8, 0, 18),
        ('context_pressure', 'context_pressure_high', 10, 0, 10),
        ('unstructured_start', 'constraintless_first_prompt', 1, 0, 1),
        ('missing_success_criteria', 'missing_success_criteria', 1, 0, 1),
        ('duplicate_prompt', 'stuck_repeated_prompts', 2, 0, 4),
        ('no_code_context', 'code_task_without_context', 4, 0, 4),
        ('runaway_loop', 'repeated_failing_tool_cycles', 5, 0, 5)
),

seen as (
    select
        session_id,
        signal,
        count(*) as occurrences,
        list(message_id order by ordinal) as message_ids,
        list(signal) over (partition by session_id) as signals
    from (
        select session_id, signal, message_id, ordinal from staging.located_evidence
        union all
        select session_id, outcome, ending.message_id, 0 from staging.outcomes
    )
    group by session_id, signal
)

select session_id, penalty, least((occurrences - free) * points_each, cap) as points, occurrences, message_ids
from seen
join rules using (signal)
where occurrences > free and case signal
    when 'missing_success_criteria' then list_contains(signals, 'unstructured_start')
    when 'duplicate_prompt' then list_has_any(signals, ['errored', 'abandoned', 'failure', 'retry', 'runaway_loop'])
    else true
end
