-- One row per message that LCM keeps, with its whole text.
with

whole as (
    select
        m.store_id as message_id,
        session_id(m.provider, m.session_id, s.parent_session_id) as session_id,
        m.ordinal as position,
        m.role as role,
        coalesce(nullif(trim(m.provider), ''), 'unknown') as source,
        m.timestamp as created_at,
        coalesce(m.content, m.snippet_text, m.placeholder_text) as stand_in,
        m.content is null or m.content like '%[%externalized%ref=%' as may_be_external,
        case
            when m.content is not null then m.content
            when m.storage_kind = 'external' then payload(m.payload_ref, m.content_hash)
            when body.body is not null then inflated(body.body, body.encoding, body.uncompressed_bytes, body.content_hash)
        end as text,
        m.storage_kind = 'external' as is_external
    from lcm_raw_messages as m
    left join sessions as s on s.provider = m.provider and s.session_id = m.session_id
    left join session_canonical_bodies as body on body.content_hash = m.content_hash
    limit -1  -- This keeps SQLite from reading a payload once for each use of it below.
),

expanded as (
    select *, iif(may_be_external, with_payloads(cast(text as text)), text) as whole_text
    from whole
    limit -1
)

select
    message_id, session_id, position, role, source, created_at,
    (length(stand_in) + 3) / 4 as tokens,
    coalesce(whole_text, text, stand_in) as text,
    case when whole_text is null then 'missing' when is_external or whole_text != text then 'found' end as payload
from expanded
