-- One row per logged line of a message, without its text, in the session that had the message first.
select row_id, part_id, message_id, session_id, line, created_at, kind, request_id, source_rank
from archived.parts
anti join staging.outranked_text using (session_id, source_rank)
anti join staging.dropped_parts using (row_id)
