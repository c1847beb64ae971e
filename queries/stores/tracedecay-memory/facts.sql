-- One row per fact, up to user_version 25.
select
    cast(f.fact_id as text) as fact_id,
    cast(content as text) as content,
    category,
    (select group_concat(value, ',') from json_each(iif(json_valid(tags), tags, '[]'))) as tags,
    (
        select group_concat(e.name, char(31))
        from (select 1)
        left join memory_fact_entities as link on link.fact_id = f.fact_id
        left join memory_entities as e on e.entity_id = link.entity_id
    ) as entities,
    trust_score as trust,
    coalesce(f.retrieval_count, 0) + coalesce(f.access_count, 0) as uses,
    f.helpful_count as helpful,
    f.unhelpful_count as unhelpful,
    coalesce(length(f.hrr_vector) > 8, false) as has_vector,
    created_at,
    updated_at,
    null as scope,
    null as line,
    null as heading,
    f.access_count as recalls,
    f.last_recalled_at as recalled_at,
    nullif(f.metadata, '{}') as metadata,
    iif(json_valid(tags), tags, null) as tags_json,
    f.fact_id in (
        select iif(side, r.source_fact_id, r.target_fact_id)
        from (select 0 as side union select 1)
        left join memory_fact_relations as r on r.relation in ('contradicts', 'supersedes')
    ) is true as is_anchor
from memory_facts as f
order by f.fact_id
