-- One row per tool call, without its input, in the session that owns its message.
select
    tool_call_id,
    max(calls.row_id) as row_id,
    min(kept.session_id) as session_id,
    min(kept.message_id) as message_id,
    min(kept.created_at) as called_at
from archived.calls
join staging.unique_parts as kept using (part_id)
group by tool_call_id
