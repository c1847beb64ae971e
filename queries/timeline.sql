-- One message, without its text: when it came, how large it was, and what it cost. This is quick to query.
--
-- message_id: Its id in `messages`.
-- session_id: Its session.
-- root_session_id: That session or, for a subagent, the session that a person started.
-- agent: The agent that logged it.
-- project: The name of the project's folder.
-- ordinal: Its place in its session, from 1.
-- role: As in `messages`.
-- kind: As in `messages`.
-- created_at: When its first line was logged.
-- model: The model that wrote a reply.
-- characters: The length of its text and thinking.
-- calls: How many tools it called.
-- failed_calls: How many of those failed.
-- is_interruption: Whether it records that the user stopped the agent.
-- context_tokens: The size of the prompt that a reply answered.
-- cost_usd: What the requests behind it cost. A total that an agent logs for a whole session is on no message.
-- active_seconds: The time since the message before it, up to five minutes.
-- response_seconds: For a reply that follows input, the time since that, if it is at most half an hour.
select
    message_id,
    session_id,
    root_session_id,
    agent,
    project,
    ordinal,
    role,
    kind,
    created_at,
    model,
    characters,
    calls,
    failed_calls,
    coalesce(is_interruption, false) as is_interruption,
    context_tokens,
    cast(cost_microdollars * 0.000001 as decimal(18, 6)) as cost_usd,
    case when gap_seconds > 0 then least(gap_seconds, 300) else 0 end as active_seconds,
    case when follows_input and gap_seconds > 0 and gap_seconds <= 1800 then gap_seconds end as response_seconds
from staging.message_facts
left join staging.session_facts using (session_id)
