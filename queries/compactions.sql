-- One time that an agent replaced a session's context with a summary.
--
-- session_id: The session.
-- message_id: The summary or, if none is logged, the first reply after it.
-- ordinal: That message's place in its session.
-- created_at: That message's time.
-- is_logged: False if it is only inferred, from a context that fell below 70% of the one before.
-- tokens_before: The last prompt's size before it.
-- tokens_after: The first prompt's size after it.
-- is_mid_task: Two of the tools that were in use before it were used again right after.
select *
from staging.compaction_facts
