-- One row per session and rank of source whose text gives way to that of a better source.
with

held as (
    select distinct session_id, source_rank
    from archived.parts
    where session_id in (select session_id from archived.parts where source_rank > 0)
)

select session_id, source_rank
from held
qualify source_rank > min(source_rank) over (partition by session_id)
