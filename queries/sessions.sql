-- One thread of conversation. A subagent is a session of its own.
--
-- session_id: The agent's name and its own id for the session, as in `claude:ID`.
-- parent_session_id: For a subagent, the session that started it.
-- root_session_id: This session or, for a subagent, the session that a person started.
-- forked_from_session_id: The session that it branched from, where the agent logs that.
-- title: The name that the user or the agent gave it, or else the start of its first prompt. Secrets are masked.
-- agent: The agent that logged it, such as `claude` or `codex`.
-- agent_version: The agent's version when it began.
-- account: The account that its folder has in config.toml, or `default`.
-- project: The name of the project's folder, with more of the path if two projects share a name.
-- project_path: The project's folder. A worktree counts as its project.
-- cwd: The folder in which it began.
-- branch: The git branch on which it began.
-- started_at: When its first line was logged.
-- ended_at: When its last message was logged.
-- requests: How many requests it made itself.
-- cost_usd: What those cost, without its subagents. Null if none has a price.
-- reported_cost_usd: Claude Code's or Copilot's own running total, as a cross-check. It includes calls that left no line.
-- source: The reader of the best source that holds it.
-- is_second_hand: That source is another tool's copy, as we have never read the agent's own record.
with

totals as (
    select session_id, cast(sum(requests) as bigint) as requests, cast(sum(cost_usd) as decimal(18, 6)) as cost_usd
    from spend
    group by session_id
)

select
    session_id,
    parent_session_id,
    root_session_id,
    forked_from_session_id,
    titles.title,
    agent,
    agent_version,
    account,
    project,
    project_path,
    cwd,
    branch,
    started_at,
    ended_at,
    coalesce(totals.requests, 0) as requests,
    totals.cost_usd,
    cast(reported_cost_usd as decimal(18, 6)) as reported_cost_usd,
    reader as source,
    reader in ('agentsview', 'tracedecay', 'hermes-lcm') as is_second_hand
from staging.session_facts
left join staging.session_titles as titles using (session_id)
left join staging.session_ends using (session_id)
left join totals using (session_id)
where not (is_guess or session_id in (select session_id from given.forgotten)) or totals.requests > 0 or ended_at is not null
