-- One row per session that we know only from another tool's copy.
select session_id, source, title
from sessions
where is_second_hand
order by source, started_at desc, session_id
