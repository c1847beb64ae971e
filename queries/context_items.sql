-- One thing that entered a session's context, and what it cost until the next compaction.
--
-- session_id: The session.
-- root_session_id: That session or, for a subagent, the session that a person started.
-- agent: The agent that logged it.
-- project: The name of the project's folder.
-- last_at: The time of the session's last request.
-- message_id: Its message or, for a tool's result, the reply that made the call.
-- tool_call_id: The call.
-- child_session_id: The subagent that the call started.
-- kind: `prefix`, `prompt`, `reply`, `tool` or `unattributed`.
-- name: The tool, the kind of message, or why it cannot be attributed.
-- target_kind: `file`, `command`, `mcp`, `skill`, `prompt` or `subagent`.
-- target: The file that was read, the program that was run, or the name of the server, skill, saved prompt or type of subagent.
-- entered_at: The time of the first request that held it.
-- step: That request's number in `context_steps`.
-- tokens: Its share of the measured growth of the context.
-- requests: How many requests held it.
-- is_repeat: Whether the context already held the same result for the same target.
-- cost_usd: Its share of those requests' input.
select
    session_id,
    root_session_id,
    agent,
    project,
    last_at,
    message_id,
    tool_call_id,
    child_session_id,
    kind,
    name,
    target_kind,
    staging.mask(target) as target,
    requested_at as entered_at,
    step,
    tokens,
    requests,
    coalesce(item_costs.step > first_step, false) as is_repeat,
    cast(microdollars * 0.000001 as decimal(18, 6)) as cost_usd
from staging.item_costs
left join (
    select session_id, epoch, target, digest, min(step) as first_step
    from staging.item_costs
    where target is not null and digest is not null
    group by all
    having count(*) > 1
) using (session_id, epoch, target, digest)
left join (select session_id, max(last_at) as last_at from staging.attributed group by 1) using (session_id)
left join staging.session_facts using (session_id)
