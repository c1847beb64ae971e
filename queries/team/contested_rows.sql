-- The rows of `{table}` in contested sessions, one for each `{key}`. Another tool's copy gives way whole.
select rows.*
from {table} as rows
join pushed.standings using (origin, session_id)
where fullness = 1 or not standings.is_second_hand
qualify row_number() over (partition by rows.{key} order by seniority, fullness) = 1
