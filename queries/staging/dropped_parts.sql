-- One row per logged line that does not count: a later sighting of it, or a line of a message that another session had
-- first. Few lines are in doubt, and only those are sorted.
with

sightings as materialized (
    select row_id, part_id, message_id, session_id, line, copy_rank, source_rank, reader_version, revision, source_path
    from archived.parts
    anti join staging.outranked_text using (session_id, source_rank)
),

starts as (select session_id, started_at from staging.session_facts),

seen_before as materialized (
    select row_id
    from sightings
    left join starts using (session_id)
    where hash(part_id) in (select hash(part_id) from sightings group by all having count(*) > 1)
    qualify row_number() over (
        partition by part_id
        order by source_rank, reader_version desc, copy_rank, started_at nulls last, session_id, revision desc,
            source_path, line, row_id desc
    ) > 1
),

firsts as not materialized (from sightings anti join seen_before using (row_id))

from seen_before

union all

select row_id
from firsts
left join starts using (session_id)
where hash(message_id) in (
    select hash(message_id) from firsts group by all having min(hash(session_id)) != max(hash(session_id))
)
qualify session_id != first(session_id) over (
    partition by message_id order by source_rank, copy_rank, started_at nulls last, session_id
)
