-- One row per entity. A link outlives its fact, so only those to a fact count.
select entity_id, name, count(facts.fact_id) as facts, e.entity_type as type
from entities as e
left join fact_entities using (entity_id)
left join facts using (fact_id)
group by entity_id
