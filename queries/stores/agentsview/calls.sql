-- One row per tool call of one session, with its last result. Of some results agentsview keeps only the length.
select
    m.ordinal as line,
    coalesce(nullif(c.tool_use_id, ''), cast(c.call_index as text), '0') as call_id,
    c.tool_name as name,
    c.input_json as input,
    coalesce(e.id, c.result_content, c.result_content_length) is not null and e.status is not 'running' as has_ended,
    e.timestamp as finished_at,
    coalesce(nullif(e.content, ''), nullif(c.result_content, '')) as output,
    iif(
        coalesce(nullif(e.content, ''), nullif(c.result_content, '')) is null,
        nullif(coalesce(e.content_length, c.result_content_length), 0),
        null
    ) as omitted_characters,
    e.status in ('errored', 'cancelled') as is_error,
    case
        when :scope is not null and c.subagent_session_id like '%agent-%'
            then 'claude:' || :scope || ':' || substr(c.subagent_session_id, instr(c.subagent_session_id, 'agent-') + 6)
        else nullif(substr(c.subagent_session_id, instr(c.subagent_session_id, '~') + 1), '')
    end as child_session_id
from messages as m
join tool_calls as c on c.message_id = m.id
left join tool_result_events as e on e.id = (
    select latest.id
    from (select 1) left join tool_result_events as latest
        on latest.session_id = :key and latest.tool_call_message_ordinal = m.ordinal and latest.call_index = c.call_index
    order by latest.event_index desc
    limit 1
)
where m.session_id = :key
order by m.ordinal, c.call_index
