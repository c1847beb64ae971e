-- One row per message of one session, with those that were compacted or undone. Structured content starts with a NUL.
select
    :session_id || ':' || id as part_id,
    id as line,
    cast(timestamp as real) as at,
    case
        when content like '[CONTEXT COMPACTION%' or content like '[CONTEXT SUMMARY]%' then 'summary'
        else case role when 'user' then 'prompt' when 'assistant' then 'reply' when 'tool' then 'result' else 'injected' end
    end as kind,
    iif(substr(cast(content as blob), 1, 6) = x'006a736f6e3a', cast(substr(cast(content as blob), 7) as text), content) as text,
    substr(cast(content as blob), 1, 6) = x'006a736f6e3a' as has_blocks,
    coalesce(m.reasoning, m.reasoning_content) as thinking,
    -- After a switch, Hermes does not say which model wrote which reply.
    iif(
        (select count(distinct u.model) from (select 1) left join session_model_usage as u on u.session_id = :key and u.task = '') > 1,
        null,
        :model
    ) as model,
    tool_calls,
    m.tool_call_id as tool_call_id,
    m.compacted as is_compacted
from messages as m
where session_id = :key
order by id
