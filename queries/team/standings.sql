-- One row per session of a machine that shares its id, a request or any kinship with another machine's, and how it ranks.
-- Of a session's copies, the fullest has `fullness` 1. `seniority` is lower for the original of a fork, and for the
-- machine that sent a session first.
with

contested as (
    select
        *,
        min(started_at) over (partition by session_id) as began_at,
        min(first_pushed_at) over (partition by session_id) as known_at
    from pushed.sessions
    semi join pushed.links using (origin, session_id)
)

select
    origin,
    session_id,
    source_rank > min(source_rank) over (partition by session_id) as is_outranked,
    dense_rank() over (order by began_at nulls last, known_at, session_id) as seniority,
    row_number() over (partition by session_id order by first_pushed_at, origin) as arrival,
    row_number() over (
        partition by session_id order by source_rank, requests desc, ended_at desc nulls last, first_pushed_at, origin
    ) as fullness
from contested
