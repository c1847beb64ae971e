-- The rows of `{table}` in contested sessions, one copy for each `{key}`. A poorer source gives way whole.
-- `{reply}` names a row's request, or its message, which in a fork with new ids has the id of its request.
select rows.*
from {table} as rows
join pushed.standings using (origin, session_id)
where not is_outranked
    and not exists (select 1 from pushed.copied_requests as copied where copied.request_id = rows.{reply})
qualify rank() over (partition by rows.{key} order by seniority, fullness) = 1
