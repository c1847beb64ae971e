-- One row per fact.
select
    cast(fact_id as text) as fact_id,
    cast(content as text) as content,
    category,
    nullif(tags, '') as tags,
    (select group_concat(name, char(31)) from fact_entities as link join entities using (entity_id) where link.fact_id = f.fact_id)
        as entities,
    trust_score as trust,
    f.retrieval_count as uses,
    f.helpful_count as helpful,
    null as unhelpful,
    coalesce(length(f.hrr_vector) > 8, false) as has_vector,
    created_at,
    updated_at,
    null as scope,
    null as line,
    null as heading,
    null as recalls,
    null as recalled_at
from facts as f
order by f.fact_id
