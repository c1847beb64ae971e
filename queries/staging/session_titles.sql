-- One row per session that has a title: the best name that it was given, or else its first prompt.
with

-- A summary names its session by that session's last line, and may stand in another file.
named as (
    select coalesce(titles.session_id, parts.session_id) as session_id, rank, titles.line, titles.row_id, title
    from archived.titles
    left join (select part_id, session_id from archived.parts where part_id in (select part_id from archived.titles)) as parts
        using (part_id)
),

prompted as (
    select session_id, case when kind = 'prompt' then 10 else 11 end as rank, -line as line, row_id, text as title
    from archived.parts
    where kind in ('prompt', 'delegation', 'command')
),

best as (
    select session_id, arg_min(title, (rank, -line, case when line = 0 then -row_id end, title)) as title
    from (select * from named union all select * from prompted)
    where session_id is not null
    group by session_id
),

-- Masked before it is cut, as half of a secret would not be recognised.
masked as (
    select session_id, staging.mask(title) as title
    from best
)

select
    session_id,
    left(trim(regexp_replace(left(title, 1000), '(\s|<command-message>.*?</command-message>|</?command-\w+>)+', ' ', 'g')), 160) as title
from masked
