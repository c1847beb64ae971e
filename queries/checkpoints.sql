-- One signed statement of what a ledger's first events are.
--
-- store: The ledger, as in `events`.
-- checkpoint_id: Its id.
-- created_at: When it was made.
-- session_id: The session that it is named for. It covers all sessions.
-- label: Why it was made.
-- event_count: How many events it covers. Null if its file was changed.
-- last_event_hash: The hash of the last of them.
-- state_hash: The hash of the state that they add up to.
-- algorithm: `ed25519-local-v1`, or the older `hmac-sha256-local-v1`.
-- key_id: Its signer. Null if the signature does not hold.
-- has_receipt: Whether a device has countersigned it.
-- problem: The code of a failure that names it.
select
    store, checkpoint_id, created_at, session_id, staging.mask(label) as label, event_count, last_event_hash, state_hash, algorithm,
    key_id, has_receipt, problem
from stored.checkpoints
