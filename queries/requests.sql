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
-- region: `us` for US-only inference, `local` for a model that you run yourself, else `global`.
-- cost_usd: Its API list price on its date, rounded to the micro-dollar. Null if the model has no price.
-- reported_cost_usd: The agent's own figure, if it logged one. It is never added to `cost_usd`.
-- price_source: Where its rates came from.
-- is_output_partial: The agent logged only an early output count, so the true cost is higher.
-- is_aggregate: The row is a total of requests. It is priced in the base band.
-- request_count: How many requests the row stands for. Null if the agent does not say.
-- source_file: The file that its counts were read from, which may be gone by now.
-- source_line: The line in that file or, where it has no lines, the place of the record.
select * exclude (
    source_rank, has_provider_id, above_context, input_rate, output_rate, read_rate, write_rate, write_1h_rate, search_rate
)
from staging.rated_requests
