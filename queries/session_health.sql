-- One session: its size, its failures and what they cost, and how it ended. The counts leave out its subagents.
--
-- session_id: The session.
-- parent_session_id: For a subagent, the session that started it.
-- root_session_id: This session or, for a subagent, the session that a person started.
-- title: Its title.
-- agent: The agent that logged it.
-- project: The name of the project's folder.
-- model: The model that wrote most of its replies.
-- started_at: When it began.
-- last_at: When its last message was logged or, with none, when it began.
-- messages: How many messages it has.
-- prompts: How many of those are prompts.
-- calling_replies: How many replies called a tool.
-- active_seconds: The gaps between its messages, each up to five minutes.
-- calls: How many tool calls it made.
-- failures: How many of those failed.
-- failure_share: Failures per call.
-- retries: Calls that repeat the one before, in a run of three or more.
-- churned_files: Files that were edited three times within about five calls.
-- longest_failure_streak: The most calls that failed in a row.
-- final_failure_streak: How many failed in a row at its end.
-- compactions: How often its context was compacted.
-- mid_task_compactions: How many of those came in the middle of a task.
-- peak_context_tokens: Its largest prompt.
-- context_pressure: That, over its model's window. Null if the window is unknown.
-- outcome: `completed`, `abandoned`, `errored` or `unknown`.
-- confidence: `high`, `medium` or `low`.
-- score: agentsview's health score, from 0 to 100. It mostly falls with length. Null if there is nothing to go on.
-- grade: A from 90, B from 75, C from 60, D from 40, else F.
-- cost_usd: What its own requests cost.
-- wasted_usd: The part of that which went on making failed and repeated calls.
-- total_cost_usd: The cost with its subagents', for a session that a person started.
-- total_wasted_usd: Likewise.
with

signals as (
    select
        session_id,
        count(*) filter (signal = 'failure') as failures,
        count(*) filter (signal = 'retry') as retries,
        count(*) filter (signal = 'edit_churn') as churned_files,
        count(*) filter (signal = 'compaction') as compactions,
        count(*) filter (signal = 'mid_task_compaction') as mid_task_compactions
    from staging.located_evidence
    group by session_id
),

scored as (
    select
        outcomes.*,
        signals.* exclude (session_id),
        case when outcome != 'unknown' or calls > 0 or peak_context_tokens > 0 or signals.session_id is not null
            then cast(greatest(100 - coalesce(points, 0), 0) as bigint)
        end as score
    from staging.outcomes
    left join signals using (session_id)
    left join (select session_id, sum(points) as points from staging.penalties group by session_id) using (session_id)
)

select
    session_id,
    parent_session_id,
    root_session_id,
    title,
    agent,
    project,
    model,
    started_at,
    coalesce(last_at, started_at) as last_at,
    coalesce(messages, 0) as messages,
    coalesce(prompts, 0) as prompts,
    coalesce(calling_replies, 0) as calling_replies,
    coalesce(active_seconds, 0) as active_seconds,
    coalesce(calls, 0) as calls,
    coalesce(failures, 0) as failures,
    coalesce(failures, 0) / nullif(calls, 0) as failure_share,
    coalesce(retries, 0) as retries,
    coalesce(churned_files, 0) as churned_files,
    coalesce(longest_failure_streak, 0) as longest_failure_streak,
    coalesce(final_failure_streak, 0) as final_failure_streak,
    coalesce(compactions, 0) as compactions,
    coalesce(mid_task_compactions, 0) as mid_task_compactions,
    peak_context_tokens,
    peak_context_tokens / window_tokens as context_pressure,
    coalesce(outcome, 'unknown') as outcome,
    coalesce(confidence, 'low') as confidence,
    score,
    case when score >= 90 then 'A' when score >= 75 then 'B' when score >= 60 then 'C' when score >= 40 then 'D' when score >= 0 then 'F' end
        as grade,
    cost_usd,
    cast(
        case when cost_usd is not null and messages > 0 then coalesce(wasted_microdollars, 0) * 0.000001 end as decimal(18, 6)
    ) as wasted_usd,
    cast(if(parent_session_id is null, sum(cost_usd) over family, cost_usd) as decimal(18, 6)) as total_cost_usd,
    cast(if(parent_session_id is null, sum(wasted_usd) over family, wasted_usd) as decimal(18, 6)) as total_wasted_usd
from sessions
left join scored using (session_id)
window family as (partition by root_session_id)
