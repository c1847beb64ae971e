-- One request that paid again for more than 1,024 tokens which its thread had already cached.
--
-- request_id: The request.
-- session_id: Its session.
-- root_session_id: That session or, for a subagent, the session that a person started.
-- agent: The agent that logged it.
-- project: The name of the project's folder.
-- message_id: Its reply, if that is archived.
-- model: Its model.
-- requested_at: When it was logged.
-- cause: `model_switch`; `compaction`; `idle`, for a gap longer than the cache lasts; or else `prefix_changed`.
-- idle_seconds: The time since the request before it.
-- tokens: How many tokens it could have read from the cache.
-- wasted_usd: What those cost above the price of reading them.
with

misses as (
    select *, least(missed_tokens, cache_write_tokens) as rewritten
    from staging.request_steps
    where missed_tokens > 1024
)

select
    request_id,
    session_id,
    root_session_id,
    agent,
    project,
    message_id,
    model,
    requested_at,
    cause,
    idle_seconds,
    missed_tokens as tokens,
    cast(round((
        rewritten * (write_rate + coalesce(cache_write_1h_tokens / nullif(cache_write_tokens, 0), 0) * (write_1h_rate - write_rate))
        + (missed_tokens - rewritten) * input_rate
        - missed_tokens * read_rate
    ) / 1e6) * 1e-6 as decimal(18, 6)) as wasted_usd
from misses
left join staging.session_facts using (session_id)
