-- One row per message of one session, with its whole text: `session_messages` has only a capped copy or a placeholder.
with

whole as (
    select
        m.message_id as id,
        m.ordinal as line,
        m.timestamp as at,
        m.role as role,
        m.kind as own_kind,
        m.model as model,
        iif(json_valid(m.metadata_json), json_type(m.metadata_json, '$.usage') is 'object', false) as has_usage,
        case
            when raw.content is not null then raw.content
            when raw.storage_kind = 'external' then payload(raw.payload_ref, raw.content_hash)
            when body.body is not null then inflated(body.body, body.encoding, body.uncompressed_bytes, body.content_hash)
        end as whole_text,
        coalesce(m.text, raw.placeholder_text, raw.snippet_text) as stand_in,
        external.char_count as characters
    from {messages} as m
    left join lcm_raw_messages as raw on raw.provider = m.provider and raw.message_id = m.message_id
    left join session_canonical_bodies as body on body.content_hash = raw.content_hash
    left join lcm_external_payloads as external on external.payload_ref = raw.payload_ref
    where m.provider = :scope and m.session_id = :key
    order by m.ordinal
    limit -1  -- This keeps SQLite from reading a payload once for each use of it below.
)

select
    substr(:session_id, 1, instr(:session_id, ':')) || id as part_id,
    iif(has_usage, substr(:session_id, 1, instr(:session_id, ':')) || id, null) as request_id,
    line,
    at,
    case
        when own_kind = 'summary' or model = '<synthetic>' then iif(own_kind = 'summary', 'summary', 'injected')
        else case role when 'user' then 'prompt' when 'assistant' then 'reply' when 'tool' then 'result' else 'injected' end
    end as kind,
    iif(own_kind = 'reasoning', null, coalesce(whole_text, stand_in)) as text,
    iif(own_kind = 'reasoning', coalesce(whole_text, stand_in), null) as thinking,
    coalesce(whole_text, stand_in) like '[{%' as has_blocks,
    iif(whole_text is null, characters, null) as omitted_characters,
    trim(model) as model,
    -- For the other agents, one message may carry the usage of several.
    iif(:scope = 'claude', not has_usage, null) as is_unlogged,
    case when :is_guess then 4 when :parent_session_id is not null then 2 else 0 end as copy_rank
from whole
order by line
