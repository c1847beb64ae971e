-- One message as an LCM store of tracedecay or Hermes keeps it. `messages` has the same, so never add the two.
--
-- store: The store that has it.
-- message_id: Its id in that store.
-- session_id: The session.
-- position: It orders the session's messages.
-- role: Such as `user`, `assistant` or `tool`.
-- source: The agent or platform that it came from.
-- created_at: Its time. Hermes has that of ingest.
-- tokens: Its size, by the store's estimate. A payload counts as its placeholder.
-- text: Its text, with payloads put back and secrets masked.
-- payload: `found` or `missing`, if some of its text lies outside the store.
select * replace (staging.mask(text) as text)
from stored.context_messages
