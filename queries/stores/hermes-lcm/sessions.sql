-- One row per session. The store has no table of them, and its times are those of ingest.
select session_id as key, 'hermes:' || session_id as session_id, min(timestamp) as started_at,
    count(*) || ':' || max(store_id) as changes
from messages
group by 1
