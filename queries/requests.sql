-- One billed model request, counted once, or a total where the agent logs only that.
--
-- request_id: Its id, which stays the same when its file is read again.
-- session_id: The session that made it. A copy in a fork or a resumed session is not counted.
-- root_session_id: That session or, for a subagent, the session that a person started.
-- agent: The agent that logged it, such as `claude` or `codex`.
-- account: The account that its folder has in config.toml, or `default`.
-- project: The name of the project's folder. A worktree counts as its project.
-- branch: The git branch.
-- model: The model's id, as logged.
-- requested_at: When it was first logged or, for a total, last added to.
-- input_tokens: Prompt tokens that were neither read from the cache nor written to it. Null if only the output was logged.
-- output_tokens: All generated tokens, reasoning included.
-- cache_read_tokens: Prompt tokens read from the cache.
-- cache_write_tokens: Prompt tokens written to the cache.
-- cache_write_1h_tokens: The part of `cache_write_tokens` that was kept for an hour.
-- reasoning_tokens: The part of `output_tokens` that was reasoning, where the agent logs it.
-- context_tokens: The whole prompt: input, cache reads and cache writes. It selects the price band. Null for a total.
-- web_searches: Web searches that were charged for.
-- tier: `standard`, `fast` (fast mode or priority), `flex` or `ultrafast`.
-- region: `us` for US-only inference, else `global`.
-- cost_usd: Its API list price on its date, rounded to the micro-dollar. Null if the model has no price.
-- reported_cost_usd: The agent's own figure, if it logged one. It is never added to `cost_usd`.
-- price_source: Where its rates came from.
-- is_output_partial: The agent logged only an early output count, so the true cost is higher.
-- is_aggregate: The row is a total of requests. It is priced in the base band.
-- request_count: How many requests the row stands for. Null if the agent does not say.
-- source_file: The file that its counts were read from, which may be gone by now.
-- source_line: The line in that file or, where it has no lines, the place of the record.
select
    request_id,
    session_id,
    root_session_id,
    agent,
    account,
    project,
    priced.branch,
    model,
    requested_at,
    case when not is_input_unknown then input_tokens end as input_tokens,
    output_tokens,
    cache_read_tokens,
    cache_write_tokens,
    cache_write_1h_tokens,
    reasoning_tokens,
    case when not is_aggregate then context_tokens end as context_tokens,
    web_searches,
    tier,
    region,
    cast(cast(cost_microdollars as decimal(18, 0)) * 0.000001 as decimal(18, 6)) as cost_usd,
    cast(priced.reported_cost_usd as decimal(18, 6)) as reported_cost_usd,
    price_source,
    is_output_partial,
    is_aggregate,
    request_count,
    source_path as source_file,
    line as source_line
from staging.priced_requests as priced
left join staging.session_facts using (session_id)
