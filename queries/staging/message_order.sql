-- One row per message, without its text: who wrote it, and its place in its session.
with

whole as (
    select
        message_id,
        session_id,
        row_number() over (partition by session_id order by min(created_at), min(line), message_id) as ordinal,
        min(kind) as kind,
        min(created_at) as created_at,
        max(request_id) as request_id
    from staging.unique_parts
    group by session_id, message_id
)

select
    message_id,
    session_id,
    ordinal,
    case
        when kind = 'reply' then 'assistant'
        when kind in ('prompt', 'command', 'shell') then 'user'
        when kind = 'result' then 'tool'
        else 'system'
    end as role,
    kind,
    created_at,
    request_id
from whole
