-- One row per entry.
select id as entry_id, ts as logged_at, op, fact_id, detail_json as detail
from memory_oplog
