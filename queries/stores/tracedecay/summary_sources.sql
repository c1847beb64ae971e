-- One row per source of a summary.
select coalesce(s.node_id, s.summary_id) as summary_id, s.ordinal as position,
    iif(s.source_kind like '%message%', 'message', 'summary') as kind, s.source_id as source_id
from {sources} as s
