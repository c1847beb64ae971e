-- One tool call, without its text: how it went. This is quick to query.
--
-- tool_call_id: Its id in `tool_calls`.
-- session_id: The session that made it.
-- root_session_id: That session or, for a subagent, the session that a person started.
-- agent: The agent that logged it.
-- project: The name of the project's folder.
-- message_id: The reply that holds it.
-- number: Its place among its session's calls, from 1.
-- name: The tool's name.
-- category: `Bash`, `Edit`, `Write`, `Read`, `Grep`, `Glob`, `Task`, `Tool` or `Other`, whatever the agent calls it.
-- called_at: When it was logged.
-- seconds: Until its result was logged, which includes any wait for permission.
-- is_failed: The agent says that it failed or was refused or, where no exit status is logged, its output shows a failure.
-- is_retry: It repeats the call before it exactly, in a run of three or more.
-- streak: How many calls in a row have failed, up to and including it.
-- paths: The files that it set out to change.
-- cost_usd: Its share of the request that made it.
select
    tool_call_id,
    session_id,
    root_session_id,
    agent,
    project,
    message_id,
    number,
    name,
    category,
    called_at,
    case when finished_at > called_at then epoch(finished_at - called_at) end as seconds,
    is_failed,
    is_retry,
    streak,
    list_transform(paths, lambda path: staging.mask(path)) as paths,
    cast(cost_microdollars // calls * 0.000001 as decimal(18, 6)) as cost_usd
from staging.call_facts
left join (select session_id, ordinal, calls, cost_microdollars from staging.message_facts) using (session_id, ordinal)
left join staging.session_facts using (session_id)
