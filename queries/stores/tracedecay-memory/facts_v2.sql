-- One row per fact that may be shown, in its present wording, in the stores that have only `memory_v2` tables.
with

shown as (
    select fact_id, content, iif(json_valid(payload_json), payload_json, '{}') as payload, trust_score, created_at, updated_at,
        owner_kind || ':' || project_id as scope, c.retrieval_count + c.access_count as uses, c.helpful_count as helpful,
        c.unhelpful_count as unhelpful, c.access_count as recalls, c.last_recalled_at as recalled_at
    from memory_v2_current_facts as c
    join memory_v2_facts using (fact_id, owner_kind, project_id)
    join memory_v2_assertion_payloads using (fact_id, owner_kind, project_id)
    where payload_access = 'eligible' and assertion_id = active_assertion_id
)

select
    fact_id,
    content,
    json_extract(payload, '$.category') as category,
    (select group_concat(value, ',') from json_each(payload, '$.tags')) as tags,
    (select group_concat(value, char(31)) from json_each(payload, '$.entities')) as entities,
    trust_score as trust,
    uses,
    helpful,
    unhelpful,
    false as has_vector,
    created_at,
    updated_at,
    scope,
    null as line,
    null as heading,
    recalls,
    recalled_at
from shown
