-- One row per session in `working.opted_in` that has text, with about its bytes.
select session_id, cast(sum(size) as bigint)
from (
    select session_id, coalesce(strlen(text), 0) + coalesce(strlen(thinking), 0) as size from archived.parts
    union all
    select session_id, coalesce(strlen(input), 0) from archived.calls
    union all
    select session_id, coalesce(strlen(output), 0) from archived.results
    union all
    select session_id, strlen(title) from staging.session_titles
)
semi join working.opted_in using (session_id)
group by session_id
