-- One row per message. A large tool output lies in a file, which its row names.
select
    store_id as message_id,
    'hermes:' || session_id as session_id,
    store_id as position,
    role,
    coalesce(nullif(source, ''), 'unknown') as source,
    timestamp as created_at,
    tokens,
    coalesce(whole, nullif(content, ''), tool_calls) as text,
    case when is_external then iif(whole is null, 'missing', 'found') end as payload
from (
    select *, iif(is_external, large_output(cast(content as text)), null) as whole
    from (
        select store_id, session_id, role, m.source as source, timestamp, m.token_estimate as tokens, content,
            m.tool_calls as tool_calls, role = 'tool' and content like '[%externalized%ref=%]' as is_external
        from messages as m
    )
    limit -1  -- This keeps SQLite from reading a file twice.
)
