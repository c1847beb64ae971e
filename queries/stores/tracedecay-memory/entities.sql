-- One row per entity.
select entity_id, name, count(fact_id) as facts
from memory_entities
left join memory_fact_entities using (entity_id)
group by entity_id
