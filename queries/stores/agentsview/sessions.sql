-- One row per session that is not in the trash, under the id that our own reader would give it.
with

named as (
    select
        *,
        case agent when 'roocode' then 'roo' when 'kilo-legacy' then 'kilo' when 'cursor-ide' then 'cursor' else agent end
            as our_agent,
        -- A session from another host starts with `HOST~`, and one that is not Claude Code's with `AGENT:`.
        substr(id, instr(id, '~') + 1) as local_id,
        substr(s.parent_session_id, instr(s.parent_session_id, '~') + 1) as local_parent_id
    from sessions as s
    where s.deleted_at is null
),

unprefixed as (
    select
        *,
        iif(instr(local_id, agent || ':') = 1, substr(local_id, length(agent) + 2), local_id) as own_id,
        nullif(iif(instr(local_parent_id, agent || ':') = 1, substr(local_parent_id, length(agent) + 2), local_parent_id), '')
            as parent_id,
        agent = 'claude' and local_id like 'agent-%' as is_claude_subagent
    from named
),

-- For Claude Code, the session that names the file. agentsview makes a session of each branch within one.
placed as (
    select
        *,
        case
            when is_claude_subagent then coalesce(nullif(s.source_session_id, ''), parent_id)
            when agent = 'claude' and s.relationship_type = 'fork' then coalesce(nullif(s.source_session_id, ''), parent_id, own_id)
            when agent = 'claude' then own_id
        end as claude_id
    from unprefixed as s
)

select
    id as key,
    claude_id as scope,
    our_agent || ':' || coalesce(claude_id || iif(is_claude_subagent, ':' || substr(own_id, 7), ''), own_id) as session_id,
    our_agent || ':' || case when is_claude_subagent then claude_id when s.relationship_type = 'subagent' then parent_id end
        as parent_session_id,
    our_agent || ':' || iif(s.relationship_type in ('fork', 'continuation') and parent_id is not claude_id, parent_id, null)
        as forked_from_session_id,
    coalesce(nullif(s.cwd, ''), nullif(s.project, '')) as cwd,
    s.git_branch as branch,
    s.source_version as agent_version,
    s.started_at as started_at,
    not exists (select 1 from messages where session_id = id_of_session) as is_guess,
    s.display_name as chosen_title,
    s.session_name as title,
    s.data_version as revision,
    json_array(
        s.ended_at, s.file_hash, s.local_modified_at, s.transcript_revision, s.data_version,
        (select count(*) || ':' || total(ordinal) from messages where session_id = id_of_session),
        (
            select total(e.input_tokens) || ':' || total(e.output_tokens)
            from (select 1) left join usage_events as e on e.session_id = id_of_session
        )
    ) as changes
from (select *, id as id_of_session from placed) as s
