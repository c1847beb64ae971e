-- The rows of `{table}` in contested sessions, one copy for each `{key}`. A poorer source gives way whole.
select rows.*
from {table} as rows
join pushed.standings using (origin, session_id)
where not is_outranked
qualify rank() over (partition by rows.{key} order by seniority, fullness) = 1
