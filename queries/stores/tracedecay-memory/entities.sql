-- One row per entity.
select entity_id, name, count(fact_id) as facts, e.entity_type as type
from memory_entities as e
left join memory_fact_entities using (entity_id)
group by entity_id
