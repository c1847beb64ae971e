-- The rows of `{table}` in contested sessions, one for each `{key}`. A copy from a poorer source gives way whole.
select rows.*
from {table} as rows
join pushed.standings using (origin, session_id)
where not is_outranked
qualify row_number() over (partition by rows.{key} order by seniority, fullness) = 1
