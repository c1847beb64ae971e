-- One row per fact.
select fact_id, f.hrr_vector as vector
from facts as f
