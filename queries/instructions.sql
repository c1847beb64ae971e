-- One rule file, skill, saved prompt, subagent or MCP server that an agent has on disk or was seen to load.
--
-- agent: The agent that loads it.
-- kind: `rule`, `skill`, `prompt`, `subagent` or `mcp`.
-- name: Its name.
-- path: Its file. Null if it is known only from transcripts.
-- project_path: The project that it belongs to. Null if it is for all.
-- text: Its text. For an MCP server, only what was announced to the model: its settings may hold credentials, and are not read.
-- tokens: The size of that text.
-- carried_tokens: The part that is in every request: all of a rule, and the name and description of a skill. Null if unknown.
-- sessions: How many sessions announced it or, where none did, could have loaded it.
-- uses: How often it was called. Null for a rule, which is always in use.
-- last_used_at: When it was last called.
-- carrying_usd: An estimate of what its carried tokens have cost in those sessions, at its present size.
with

announced as materialized (
    select distinct session_id, split_part(session_id, ':', 1) as agent, kind, name
    from archived.notices
    where kind in ('skill', 'mcp')
),

known as materialized (
    select * replace (coalesce(files.text, seen.text) as text), row_number() over () as number
    from stored.instructions as files
    full join (
        select split_part(session_id, ':', 1) as agent, kind, name, arg_max(text, row_id) as text
        from archived.notices
        where kind in ('skill', 'mcp')
        group by all
    ) as seen using (agent, kind, name)
),

-- What one token of the prefix has cost in each session.
prefixes as materialized (
    select session_id, any_value(agent) as agent, any_value(project_path) as project_path, sum(microdollars / tokens) as rate,
        max(tokens) as prefix_tokens
    from staging.item_costs
    join staging.session_facts using (session_id)
    where kind = 'prefix' and tokens > 0
    group by session_id
),

loaded as (
    select number, count(*) as sessions, sum(rate) as rate
    from known
    join announced using (agent, kind, name)
    left join (select session_id, rate, project_path as folder from prefixes) using (session_id)
    where project_path is null or starts_with(replace(folder, '\', '/') || '/', replace(project_path, '\', '/') || '/')
    group by number
    union all
    -- A session did not load what is larger than its whole prefix, or missing from a list that it logged.
    select number, count(*), sum(rate)
    from (from known anti join announced using (agent, kind, name)) as unannounced
    join (select * rename (project_path as folder) from prefixes) as sessions using (agent)
    where (project_path is null or starts_with(replace(folder, '\', '/') || '/', replace(project_path, '\', '/') || '/'))
        and coalesce(carried_tokens, 0) <= prefix_tokens
        and not exists (from announced where announced.session_id = sessions.session_id and announced.kind = unannounced.kind)
    group by number
),

-- A skill is used by its tool, by a slash command or by reading its file. Claude Code then injects it as well.
used as (
    select number, count(*) as uses, max(requested_at) as last_used_at
    from known
    join (
        select requested_at, agent, project_path as folder, target,
            if(target_kind in ('skill', 'prompt'), 'skill', target_kind) as target_kind
        from staging.item_costs
        join staging.session_facts using (session_id)
        where (target_kind in ('skill', 'prompt', 'mcp', 'subagent') and (name, agent) != ('injected', 'claude'))
            or ends_with(target, 'SKILL.md')
    ) as calls
        on calls.agent = known.agent
        and if(target_kind = 'file', regexp_extract(target, '([^/\\]+)[/\\]SKILL\.md$', 1), target) = known.name
        and if(target_kind = 'file', 'skill', target_kind) = if(known.kind = 'prompt', 'skill', known.kind)
    where project_path is null or starts_with(replace(folder, '\', '/') || '/', replace(project_path, '\', '/') || '/')
    group by number
)

select
    agent,
    kind,
    name,
    path,
    project_path,
    staging.mask(text) as text,
    coalesce(tokens, strlen(text) // 4) as tokens,
    coalesce(carried_tokens, strlen(text) // 4) as carried_tokens,
    cast(coalesce(sessions, 0) as bigint) as sessions,
    case when kind != 'rule' then coalesce(uses, 0) end as uses,
    last_used_at,
    cast(coalesce(carried_tokens, strlen(text) // 4) * coalesce(rate, 0) / 1e6 as decimal(18, 6)) as carrying_usd
from known
left join loaded using (number)
left join used using (number)
