-- One sign that something went wrong in a session, at the message that shows it.
--
-- session_id: The session.
-- signal: `failure`, `retry`, `failure_streak`, `runaway_loop`, `edit_churn`, `compaction`, `mid_task_compaction`, `context_pressure`, `unstructured_start`, `missing_success_criteria`, `missing_verification`, `no_code_context`, `short_prompt`, `duplicate_prompt` or `frustration`.
-- message_id: The message.
-- tool_call_id: The call, if it is about one.
-- detail: The tool's name, or the file that was edited again and again.
-- ordinal: The message's place in its session.
-- created_at: The message's time.
select * replace (staging.mask(detail) as detail)
from staging.located_evidence
