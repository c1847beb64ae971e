-- One row per fact that has all the words, with how many do.
select store, fact_id, content, category, tags, trust, updated_at, line, heading, count(*) over () as total
from facts
where coalesce(store = {store}, {store} is null)
    and coalesce(category = {category}, {category} is null)
    and len(list_filter({words}::text[], lambda word: not contains(lower(concat_ws(' ', content, tags, heading)), word))) = 0
order by trust desc nulls last, updated_at desc nulls last, store, line, fact_id
limit {limit} offset {offset}
