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
-- requests: How many requests.
-- unpriced_requests: How many of them have no price.
-- partial_requests: How many of them have only an early output count.
-- input_tokens: Prompt tokens that were neither read from the cache nor written to it.
-- output_tokens: All generated tokens, reasoning included.
-- cache_read_tokens: Prompt tokens read from the cache.
-- cache_write_tokens: Prompt tokens written to the cache.
-- cost_usd: The sum of their API list prices. Null if they have no price.
with

summed as (
    select
        epoch_us(requested_at) // 900000000 as quarter_hour,
        session_id,
        branch,
        model,
        tier,
        price_source,
        count(*) as requests,
        count(*) - count(cost_microdollars) as unpriced_requests,
        cast(sum(cast(is_output_partial as integer)) as bigint) as partial_requests,
        cast(sum(input_tokens) as bigint) as input_tokens,
        cast(sum(output_tokens) as bigint) as output_tokens,
        cast(sum(cache_read_tokens) as bigint) as cache_read_tokens,
        cast(sum(cache_write_tokens) as bigint) as cache_write_tokens,
        cast(cast(sum(cost_microdollars) as decimal(18, 0)) * 0.000001 as decimal(18, 6)) as cost_usd
    from staging.priced_requests
    group by quarter_hour, session_id, branch, model, tier, price_source
)

select
    make_timestamptz(quarter_hour * 900000000) as started_at,
    session_id,
    root_session_id,
    agent,
    account,
    project,
    summed.* exclude (quarter_hour, session_id)
from summed
left join staging.session_facts using (session_id)
