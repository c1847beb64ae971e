-- One row per tool call, without its input, in the session that owns its message.
select session_id, tool_call_id, max(calls.row_id) as row_id, min(message_id) as message_id, min(created_at) as called_at
from archived.calls
join staging.unique_parts using (session_id, part_id, source_rank)
group by session_id, tool_call_id
