-- One row per logged line of a message, without its text, in the session that had the message first.
with

first_sightings as (
    select row_id, part_id, message_id, session_id, line, created_at, kind, request_id, copy_rank, source_rank, facts.started_at
    from archived.parts
    anti join staging.outranked_text using (session_id, source_rank)
    left join staging.session_facts as facts using (session_id)
    qualify row_number() over (
        partition by part_id
        order by source_rank, reader_version desc, copy_rank, facts.started_at nulls last, session_id, revision desc,
            source_path, line, row_id desc
    ) = 1
)

select row_id, part_id, message_id, session_id, line, created_at, kind, request_id, source_rank
from first_sightings
qualify session_id = first(session_id) over (
    partition by message_id order by source_rank, copy_rank, started_at nulls last, session_id
)
