-- Pushed text as the archive's own records, so that it is read and searched like any other.

-- name: parts
select message_id as part_id, message_id, session_id, ordinal as line, created_at, kind, text, thinking, model,
    request_id, 0 as copy_rank, 0 as revision, false as is_unlogged
from working.messages

-- name: calls
select tool_call_id, message_id as part_id, session_id, number as line, name, input
from working.tool_calls

-- name: results
-- A call that has edits has ended, even if nothing tells how.
select tool_call_id, session_id, finished_at, output, is_error, exit_code, child_session_id, false as is_event
from working.tool_calls
where finished_at is not null or output is not null or is_error is not null
    or tool_call_id in (select tool_call_id from working.file_edits)

-- name: edits
select tool_call_id, session_id, edited_at, path, operation, lines_added, lines_removed, true as is_confirmed
from working.file_edits

-- name: titles
select session_id, if(is_quoted, 4, 1) as rank, 0 as line, title
from working.titles
