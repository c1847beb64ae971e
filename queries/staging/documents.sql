-- One row per piece of text that counts, and so can be found. Only one that holds a secret has its text here, masked.
with

placed as (
    select
        row_id,
        field,
        session_id,
        message_id,
        case
            when field = 1 then 'thinking'
            when role = 'tool' then 'tool_result'
            when whole.kind = 'summary' then 'summary'
            else role
        end as role,
        null as tool,
        kept.created_at
    from staging.unique_parts as kept
    join staging.message_order as whole using (session_id, message_id)
    cross join (values (0), (1)) as fields (field)
    union all
    select
        unnest([row_id, output_row_id]),
        unnest([2, 3]),
        session_id,
        message_id,
        unnest(['tool_input', 'tool_result']),
        name,
        unnest([called_at, coalesce(finished_at, called_at)])
    from staging.unique_calls
    join (select row_id, name from archived.calls) using (row_id)
    left join staging.call_outcomes using (session_id, tool_call_id)
),

sifted as materialized (
    select row_id, field, case when staging.is_suspect(text) then text end as suspect
    from staging.texts
    where text != ''
),

-- A step of its own, as the mask's patterns are compiled anew wherever it is used.
examined as materialized (select *, staging.masked(suspect) as safe from sifted)

select
    row_id * 4 + field as key, session_id, message_id, role, tool, created_at,
    case when safe != suspect then staging.readable(field, safe) end as masked
from placed
join examined using (row_id, field)
