-- One session's requests to one model within one quarter of an hour: `requests`, summed for quick reports.
--
-- started_at: The start of the quarter-hour. In every time zone, a day starts at one of these.
-- session_id: The session that made the requests.
-- root_session_id: That session or, for a subagent, the session that a person started.
-- agent: The agent that logged them.
-- account: The account that their folder has in config.toml, or `default`.
-- project: The name of the project's folder.
-- branch: The git branch.
-- model: The model's id, as logged.
-- tier: `standard`, `fast`, `flex` or `ultrafast`.
-- price_source: Where their rates came from. Null if they have no price.
-- requests: How many requests. A total of unknown size counts as one.
-- unpriced_requests: How many of them have no price.
-- partial_requests: How many of them have only an early output count.
-- input_tokens: Prompt tokens that were neither read from the cache nor written to it.
-- output_tokens: All generated tokens, reasoning included.
-- cache_read_tokens: Prompt tokens read from the cache.
-- cache_write_tokens: Prompt tokens written to the cache.
-- cost_usd: The sum of their API list prices. Null if they have no price.
select
    summed.started_at,
    session_id,
    root_session_id,
    agent,
    account,
    project,
    summed.* exclude (started_at, session_id)
from staging.session_spend as summed
left join staging.session_facts using (session_id)
