-- One row per text in `working.wanted` between two keys.
with

wanted as materialized (from working.wanted where key between {first} and {last}),

shown as (
    select *, masked as text
    from wanted
    where masked is not null
    union all
    select wanted.*, staging.readable(field, text)
    from staging.texts
    join wanted on key = row_id * 4 + field
    where masked is null and row_id between {first} // 4 and {last} // 4
)

select key, session_id, message_id, role, tool, epoch_us(created_at) // 1000000 as second, masked is not null, text
from shown
