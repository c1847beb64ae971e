-- One row per fact.
select fact_id, f.hrr_vector as vector
from memory_facts as f
