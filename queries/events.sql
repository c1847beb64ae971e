-- One event of a ledger. Those of a ledger that fails its check are listed up to any break, and without their text.
--
-- store: `workbench` for Workbench's own ledger, and else the ledger's folder.
-- event_id: Its id.
-- number: Its place in the chain, from 1.
-- line: Its line in the file.
-- kind: Such as `note`, `turn`, `document` or `source_meeting`.
-- session_id: The session that its writer named.
-- scope: `private`, `group_safe`, `internal`, `shared_team` or `public`.
-- source: Where it came from.
-- text: What it says.
-- metadata: More about it, as JSON.
-- created_at: When it was written, by its writer's clock.
-- effective_at: When what it tells of happened.
-- device_id: The device that it names as its writer.
-- hash: Its hash, which covers all the events before it too.
-- is_signed: Whether a trusted checkpoint covers it. Anyone who can write the file can change the others.
select
    store,
    event_id,
    number,
    line,
    kind,
    staging.mask(session_id) as session_id,
    scope,
    case when is_sound then staging.mask(source) end as source,
    case when is_sound then staging.mask(text) end as text,
    case when is_sound then staging.mask(metadata) end as metadata,
    created_at,
    effective_at,
    device_id,
    hash,
    number <= signed_events as is_signed
from stored.events
