-- One tool call with its result. A fork's copies are left out.
--
-- tool_call_id: Its id, which ends with the agent's own id for the call.
-- session_id: The session that made it.
-- message_id: The reply that holds it.
-- name: The tool's name. Claude Code names an MCP tool `mcp__SERVER__TOOL`.
-- called_at: When it was logged.
-- finished_at: When its result was logged. Null if there is none.
-- is_error: Whether it failed or was refused. Null if the agent does not say.
-- exit_code: A command's exit status, where it is logged.
-- child_session_id: The subagent that it started.
-- input: Its arguments, mostly as JSON, with secrets masked.
-- output: Its result as text, with secrets masked. An image is `[image]`.
select
    kept.tool_call_id,
    kept.session_id,
    kept.message_id,
    calls.name,
    kept.called_at,
    outcomes.finished_at,
    outcomes.is_error,
    outcomes.exit_code,
    outcomes.child_session_id,
    staging.mask(calls.input) as input,
    staging.mask(results.output) as output
from staging.unique_calls as kept
-- Joining on the session too lets a filter on it skip the other sessions' text.
join archived.calls using (session_id, row_id)
left join staging.call_outcomes as outcomes
    on outcomes.session_id = kept.session_id and outcomes.tool_call_id = kept.tool_call_id
left join archived.results on results.session_id = kept.session_id and results.row_id = outcomes.output_row_id
