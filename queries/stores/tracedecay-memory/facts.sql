-- One row per fact, up to user_version 25.
select
    fact_id,
    content,
    category,
    (select group_concat(value, ',') from json_each(iif(json_valid(tags), tags, '[]'))) as tags,
    trust_score as trust,
    created_at,
    updated_at
from memory_facts
