-- One row per session that has a title: the latest of its best-ranked names.
with

-- A summary names its session by that session's last line, and may stand in another file.
named as (
    select session_id, rank, source_rank, line, row_id, title
    from archived.titles
    where session_id is not null
    union all
    select parts.session_id, rank, titles.source_rank, titles.line, titles.row_id, title
    from archived.titles
    join archived.parts using (part_id)
    where titles.session_id is null
),

-- Line 0 is a database's, where the later reading is the newer name.
best as (
    select session_id, arg_min(title, (rank, source_rank, -line, case when line = 0 then -row_id end, title)) as title,
        min(rank) >= 4 as is_quoted  -- From a prompt or other input.
    from named
    group by session_id
),

-- Masked before it is cut, as half of a secret would not be recognised.
masked as (
    select session_id, staging.mask(title) as title, is_quoted
    from best
)

select
    session_id,
    left(trim(regexp_replace(title, '(\s|<command-message>.*?</command-message>|</?command-\w+>)+', ' ', 'g')), 160) as title,
    is_quoted
from masked
