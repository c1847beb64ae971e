-- One session's spend on one thing. A session's rows add up to its cost.
--
-- session_id: The session.
-- root_session_id: That session or, for a subagent, the session that a person started.
-- agent: The agent that logged it.
-- project: The name of the project's folder.
-- last_at: The time of the session's last request.
-- kind: `prefix`, `prompt`, `reply` or `tool` for what its context held; `output`; or `unattributed`.
-- name: The tool, the kind of message, or why it cannot be attributed.
-- cost_usd: What it cost.
select session_id, root_session_id, agent, project, last_at, kind, name, cast(microdollars * 0.000001 as decimal(18, 6)) as cost_usd
from staging.attributed
left join staging.session_facts using (session_id)
