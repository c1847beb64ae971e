-- One row per entity of the facts that may be shown, in the stores that have only `memory_v2` tables.
select lower(named.value) as entity_id, min(named.value) as name, count(*) as facts, null as type
from memory_v2_current_facts
join memory_v2_assertion_payloads using (fact_id, owner_kind, project_id)
join json_each(iif(json_valid(payload_json), payload_json, '{}'), '$.entities') as named
where payload_access = 'eligible' and assertion_id = active_assertion_id
group by 1
