-- One row per message with usage in one session. A turn repeats a message under the same id, and so counts once.
with

billed as (
    select m.message_id as id, m.ordinal as line, m.timestamp as at, m.model as model, m.metadata_json as metadata,
        false as is_aggregate
    from (select 1) left join {messages} as m on m.provider = :scope and m.session_id = :key

    union all

    -- Hermes has only a total for the session.
    select :key || ':total', 0, coalesce(s.ended_at, s.started_at), (
        select max(m.model) from (select 1) left join {messages} as m on m.provider = :scope and m.session_id = :key
    ), s.metadata_json, true
    from (select 1) left join sessions as s on s.provider = :scope and s.session_id = :key
    where :scope = 'hermes'
),

with_usage as (
    select *, json_extract(metadata, '$.usage') as usage
    from billed
    where iif(json_valid(metadata), json_type(metadata, '$.usage') = 'object', false)
)

select
    substr(:session_id, 1, instr(:session_id, ':')) || id as request_id,
    line,
    at,
    trim(model) as model,
    coalesce(json_extract(usage, '$.input_tokens'), json_extract(usage, '$.prompt_tokens')) as input_tokens,
    coalesce(json_extract(usage, '$.output_tokens'), json_extract(usage, '$.completion_tokens')) as output_tokens,
    json_extract(usage, '$.cache_read_input_tokens') as cache_read_tokens,
    json_extract(usage, '$.cache_creation_input_tokens') as cache_write_tokens,
    json_extract(usage, '$.cache_creation.ephemeral_1h_input_tokens') as cache_write_1h_tokens,
    null as reported_cost_usd,
    is_aggregate,
    case when :is_guess then 4 when :parent_session_id is not null then 2 else 0 end as copy_rank
from with_usage
where model is not '<synthetic>'

union all

select 'claude:' || t.message_id, 0, t.timestamp, t.model, t.input_tokens, t.output_tokens, t.cache_read_tokens,
    t.cache_write_tokens, null, t.cost_usd, false, 5
from (select 1) left join turns as t on t.session_id = :key
where :scope = 'turns' and t.message_id is not null and t.model is not '<synthetic>'
