-- One prompt, or one whole reply however many lines it was logged on. A fork's copies are left out.
--
-- message_id: Its id, which stays the same when its file is read again.
-- session_id: The session that had it first.
-- ordinal: Its place in that session, from 1.
-- role: `user` if a person typed it, `assistant` if the model wrote it, `tool` for a result, else `system`.
-- kind: `prompt`, `command` or `shell`; `reply`; `delegation` (from another agent), `summary`, `injected` or `error`; `result` (of a call that is not logged).
-- created_at: When its first line was logged.
-- model: The model that wrote a reply.
-- request_id: The request that paid for a reply, where the agent links the two.
-- text: Its text, with secrets masked. Null for a reply that only calls tools.
-- thinking: The reasoning that was logged with a reply, with secrets masked.
with

-- Sorting each list is quicker than an aggregate with an order.
contents as (
    select
        kept.message_id,
        kept.session_id,
        max(model) as model,
        staging.joined(list((kept.line, kept.part_id, text)) filter (text is not null)) as text,
        staging.joined(list((kept.line, kept.part_id, thinking)) filter (thinking is not null)) as thinking
    from archived.parts
    join staging.unique_parts as kept using (session_id, row_id)
    group by kept.session_id, kept.message_id
)

select
    message_id,
    session_id,
    ordinal,
    role,
    kind,
    created_at,
    model,
    request_id,
    staging.mask(text) as text,
    staging.mask(thinking) as thinking
from staging.message_order
join contents using (session_id, message_id)
