-- One row per edge of the code graph, and so per call site.
select source as source_id, target as target_id, kind, e.line + 1 as line
from edges as e
