-- The rows of `{table}` in the fullest copy of each contested session.
select rows.*
from {table} as rows
join pushed.standings using (origin, session_id)
where fullness = 1
