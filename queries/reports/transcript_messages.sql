-- One row per message in a stretch of one session.
with

wanted as materialized (
    select message_id, unnest(row_ids) as row_id, generate_subscripts(row_ids, 1) as place
    from staging.message_facts
    where session_id = {session} and ordinal between {first} and {last}
),

lines as materialized (select row_id, text, thinking from archived.parts semi join wanted using (row_id)),

contents as (
    select
        message_id,
        list_transform(
            [string_agg(text, chr(10) || chr(10) order by place), string_agg(thinking, chr(10) || chr(10) order by place)],
            lambda part: staging.mask(part)
        ) as texts
    from wanted
    join lines using (row_id)
    group by message_id
)

select message_id, ordinal, role, kind, created_at, model, context_tokens, cost_usd, texts[1] as text, texts[2] as thinking
from timeline
join contents using (message_id)
where session_id = {session}
order by ordinal
