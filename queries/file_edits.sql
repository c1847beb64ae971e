-- One file changed by one tool call. Failed and unanswered calls are left out.
--
-- tool_call_id: The call that changed it.
-- session_id: The session that made the call.
-- message_id: The reply that holds the call.
-- edited_at: When the call was logged.
-- path: The file's path or, after a move, its new path.
-- operation: `create`, `update`, `delete`, `move`, or `write` where the log does not say whether the file was new.
-- lines_added: Lines added. Null if unknown.
-- lines_removed: Lines removed. Null if unknown.
with

-- What a call reported beats what it asked for.
best_evidence as (
    select *
    from archived.edits
    anti join staging.outranked_text using (session_id, source_rank)
    qualify is_confirmed = max(is_confirmed) over (partition by tool_call_id)
        and row_number() over (
            partition by tool_call_id, path order by is_confirmed desc, reader_version desc, edited_at, session_id, row_id desc
        ) = 1
)

select
    tool_call_id,
    coalesce(calls.session_id, edits.session_id) as session_id,
    calls.message_id,
    coalesce(calls.called_at, edits.edited_at) as edited_at,
    staging.mask(path) as path,
    operation,
    lines_added,
    lines_removed
from best_evidence as edits
join staging.call_outcomes as outcomes using (session_id, tool_call_id)
left join staging.unique_calls as calls using (tool_call_id)
where outcomes.is_error is not true
