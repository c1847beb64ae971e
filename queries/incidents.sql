-- One failed check of a ledger, or another incident that its store records.
--
-- store: The ledger, as in `events`.
-- incident_id: Its id.
-- recorded_by: `workbench`, which keeps it outside the store, or `store`.
-- status: `OPEN` or `RESOLVED`.
-- severity: `FAIL_CLOSED` or `DEGRADED`.
-- title: What happened.
-- summary: Its first cause.
-- created_at: When it was first seen.
-- updated_at: When it was last seen, or resolved.
select store, incident_id, recorded_by, status, severity, title, staging.mask(summary) as summary, created_at, updated_at
from stored.incidents
