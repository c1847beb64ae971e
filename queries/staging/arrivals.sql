-- One row per message or tool result, with its size in bytes and the step at which it entered its thread's context.
with

texts as (
    select
        kept.session_id,
        kept.message_id,
        sum(size) as size,
        max(skill) as skill,
        max(command) as command
    from (
        select
            row_id,
            coalesce(staging.weight(text), omitted_characters, 0) as size,
            case when kind = 'injected' then nullif(coalesce(
                nullif(regexp_extract(text, '^Base directory for this skill: .*[/\\]([^/\\\n]+)', 1), ''),
                regexp_extract(text, '^\s*<skill>\s*<name>(.*?)</name>', 1)
            ), '') end as skill,
            case when kind = 'command' then nullif(regexp_extract(text, '<command-name>/?(.*?)</command-name>', 1), '') end as command
        from archived.parts
    )
    join staging.unique_parts as kept using (row_id)
    group by kept.session_id, kept.message_id
),

-- Each step is a query of its own, as DuckDB would work out an alias anew wherever it is used.
tools as materialized (
    select
        name,
        case
            when starts_with(name, 'mcp__') then 'mcp'
            when lower(name) = 'skill' then 'skill'
            else map {'Read': 'file', 'Bash': 'command', 'Task': 'subagent'}[staging.category(name)]
        end as tool_kind
    from (select distinct name from archived.calls)
),

parsed as (
    select
        row_id, name, tool_kind, strlen(input) as input_size,
        case when tool_kind != 'mcp' and json_valid(input) then input end as arguments
    from archived.calls
    left join tools using (name)
),

targeted as materialized (
    select
        row_id, name, tool_kind, input_size,
        case when tool_kind in ('file', 'command') then staging.paths_read(name, arguments)[1] end as path,
        case tool_kind
            when 'mcp' then split_part(name, '__', 2)
            when 'skill' then coalesce(arguments ->> 'skill', arguments ->> 'name', arguments ->> 'command')
            when 'subagent' then coalesce(arguments ->> 'subagent_type', arguments ->> 'agent_type')
            -- The program, and the first word after one that has subcommands.
            when 'command' then regexp_extract(
                staging.masked(left(staging.command_in(arguments), 1000)),
                '^\s*(?:(?:cd|pwd|echo|set|export|source)\b[^;&\n]*(?:&&|;|\n)\s*'
                || '|\w+=(?:"[^"]*"|''[^'']*''|`[^`]*`|\$\([^)]*\)|[^\s"''`(])*(?:\s*(?:&&|;)\s*|\s+))*(?:[^\s=]*/)?'
                || '((?:git|gh|npm|pnpm|yarn|npx|uv|cargo|go|mix|make|docker|kubectl) [a-z][\w-]*|[\w.-]+)(?:[\s;|&]|$)',
                1
            )
        end as other
    from parsed
),

described as (
    select
        row_id, name, input_size, coalesce(path, nullif(other, '')) as target,
        if(path is null, nullif(tool_kind, 'file'), 'file') as target_kind
    from targeted
),

calls as materialized (
    select session_id, message_id, tool_call_id, child_session_id, name, target_kind, target, input_size, size, digest
    from staging.unique_calls
    join described using (row_id)
    left join staging.call_outcomes using (session_id, tool_call_id)
    left join (
        select row_id as output_row_id, coalesce(staging.weight(output), 0) + coalesce(omitted_characters, 0) as size,
            case when not (contains(output, '[image]') or contains(output, '[document]')) then hash(output) end as digest
        from archived.results
    ) using (output_row_id)
),

-- A reply, and the results of its calls, enter the request after the one that wrote it.
placed as materialized (
    select messages.session_id, message_id, messages.ordinal, kind, created_at, step + (kind = 'reply')::int as step
    from staging.message_order as messages
    asof join (select session_id, ordinal, min(step) as step from staging.context_steps group by all) as steps
        on steps.session_id = messages.session_id and steps.ordinal >= messages.ordinal
    where kind != 'error'
)

select
    session_id,
    step,
    message_id,
    null as tool_call_id,
    null as child_session_id,
    case placed.kind when 'reply' then 'reply' when 'summary' then 'reply' when 'result' then 'tool' else 'prompt' end as kind,
    placed.kind as name,
    case when skill is not null then 'skill' when command is not null then 'prompt' end as target_kind,
    coalesce(skill, command) as target,
    size + coalesce(input_size, 0) as size,
    null as digest
from placed
join texts using (session_id, message_id)
left join (select session_id, message_id, sum(input_size) as input_size from calls group by all) using (session_id, message_id)

union all

select session_id, step, message_id, tool_call_id, child_session_id, 'tool', name, target_kind, target, size, digest
from placed
join calls using (session_id, message_id)
where size is not null
