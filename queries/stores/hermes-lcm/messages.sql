-- One row per message of one session. A large tool output lies in a file, which its row names.
select
    :session_id || ':lcm:' || store_id as part_id,
    store_id as line,
    timestamp as at,
    case role when 'user' then 'prompt' when 'assistant' then 'reply' when 'tool' then 'result' else 'injected' end as kind,
    iif(role = 'tool' and content like '[%externalized%ref=%]', coalesce(large_output(cast(content as text)), content), content) as text,
    content like '[{%' as has_blocks,
    m.tool_calls as tool_calls,
    m.tool_call_id as tool_call_id
from messages as m
where session_id = :key
order by store_id
