-- One row per tool call in a stretch of one session.
with

wanted as materialized (
    from staging.call_facts
    where session_id = {session} and ordinal between {first} and {last}
),

inputs as materialized (select row_id, input from archived.calls semi join wanted using (row_id)),

outputs as materialized (
    select row_id as output_row_id, output
    from archived.results
    where row_id in (select output_row_id from wanted)
),

-- Each use of the mask compiles its patterns anew.
shown as (
    select wanted.*, list_transform([input, output], lambda part: staging.mask(part)) as texts
    from wanted
    left join inputs using (row_id)
    left join outputs using (output_row_id)
)

select message_id, tool_call_id, name, category, texts[1] as input, texts[2] as output, is_failed, is_retry,
    case when finished_at > called_at then epoch(finished_at - called_at) end as seconds, child_session_id
from shown
order by number
