-- One request that carries its thread's context, with what a token of that cost.
--
-- request_id: The request.
-- session_id: Its session.
-- root_session_id: That session or, for a subagent, the session that a person started.
-- agent: The agent that logged it.
-- project: The name of the project's folder.
-- step: Its number in the session.
-- requested_at: When it was logged.
-- entry_usd_per_token: What each token cost that entered the context here.
-- carried_usd_per_token: A running sum over the session of what each token cost that the context already held.
-- output_usd: What its output cost.
select
    request_id,
    session_id,
    root_session_id,
    agent,
    project,
    step,
    requested_at,
    entry_rate / 1e6 as entry_usd_per_token,
    carried_rate / 1e6 as carried_usd_per_token,
    cast(output_cost * 0.000001 as decimal(18, 6)) as output_usd
from staging.request_steps
left join staging.session_facts using (session_id)
