-- One row per fact.
select fact_id, content, category, nullif(tags, '') as tags, trust_score as trust, created_at, updated_at
from facts
