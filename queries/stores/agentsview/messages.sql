-- One row per message of one session. Claude Code's keep the ids that our own reader gives them.
select
    iif(
        :scope is not null and m.source_uuid != '',
        'claude:' || m.source_uuid,
        :session_id || ':agentsview:' || iif(:scope is null, '', :key || ':') || coalesce(m.timestamp, '') || ':'
            || role || ':' || row_number() over (partition by m.timestamp, role order by ordinal)
    ) as part_id,
    iif(m.claude_message_id != '' and m.claude_request_id != '', 'claude:' || m.claude_message_id, null) as message_id,
    iif(m.claude_message_id != '' and m.claude_request_id != '', 'claude:' || m.claude_message_id, null) as request_id,
    ordinal as line,
    m.timestamp as at,
    case
        when m.is_compact_boundary then 'summary'
        when m.is_system or m.model = '<synthetic>' then 'injected'
        when role = 'assistant' then 'reply'
        when role = 'user' then 'prompt'
        when role = 'tool' then 'result'
        else 'injected'
    end as kind,
    coalesce(m.dialogue_text, content) as text,
    m.thinking_text as thinking,
    m.model as model,
    -- A reply that was cut off has usage in which every count is zero.
    iif(m.token_usage like '{%' and not m.token_usage glob '*[1-9]*', true, null) as is_unlogged,
    iif(m.is_sidechain or :parent_session_id is not null, 2, 0) as copy_rank
from messages as m
where session_id = :key
order by ordinal
