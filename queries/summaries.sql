-- One summary with which LCM, in tracedecay or Hermes, replaced part of a session's context.
--
-- store: The store that has it.
-- summary_id: Its id in that store.
-- session_id: The session.
-- depth: 0 if it summarises messages, and more if it summarises summaries.
-- text: Its text, with secrets masked.
-- tokens: Its size, by the store's count.
-- source_tokens: The size of what it summarises.
-- hint: What the store says that expanding it would show.
-- created_at: When it was written.
select * replace (staging.mask(text) as text, staging.mask(hint) as hint)
from stored.summaries
