-- One memory store, in the columns of tracedecay's API. Its times are seconds since 1970.

-- name: own_entities
select entity_id, name, coalesce(type, 'unknown') as entity_type, facts as fact_count from entities where store = {store}

-- name: own
select
    fact_id,
    content,
    coalesce(category, 'general') as category,
    to_json(coalesce(string_split(tags, ','), []))::text as tags,
    trust as trust_score,
    coalesce(uses, 0) - coalesce(recalls, 0) as retrieval_count,
    coalesce(recalls, 0) as access_count,
    epoch(recalled_at)::bigint as last_recalled_at,
    coalesce(helpful, 0) as helpful_count,
    coalesce(epoch(created_at), 0)::bigint as created_at,
    coalesce(epoch(updated_at), 0)::bigint as updated_at,
    has_vector::int as has_hrr,
    entities as names
from facts
where store = {store}

-- name: linked
select own.* exclude (names), coalesce(entities, []) as entities
from own
left join (
    select fact_id, list({entity_id: try_cast(entity_id as bigint), name: name, entity_type: entity_type} order by name) as entities
    from (select fact_id, unnest(names) as name from own)
    join (select name, min(entity_id) as entity_id, min(entity_type) as entity_type from own_entities group by name) using (name)
    group by fact_id
) using (fact_id)

-- name: found
from linked
where contains(lower(content), {search}) or contains(lower(tags), {search})
order by trust_score desc, updated_at desc, fact_id
limit {limit}

-- name: by_id
from linked where list_contains({ids}::text[], fact_id)

-- name: top_entities
from own_entities order by fact_count desc, name limit {limit}

-- name: own_banks
select * replace (epoch(updated_at)::bigint as updated_at) from memory_banks where store = {store}

-- name: totals
select
    (select count(*) from own) as facts,
    (select count(*) from own_entities where fact_count > 0) as entities,
    (select count(*) from own_banks) as banks

-- name: by_categories
select category, count(*) as count, avg(trust_score) as avg_trust from own group by category order by count desc, category

-- name: by_entity_types
select entity_type, count(*) as count from own_entities where fact_count > 0 group by 1 order by count desc, 1

-- name: by_hrr_coverage
select
    category,
    held as facts,
    hrr_vectors,
    round(hrr_vectors / held, 4) as coverage,
    coalesce(name, category) as bank_name,
    coalesce(own_banks.facts, 0) as bank_fact_count,
    updated_at,
    case
        when hrr_vectors = 0 then 'missing_vectors'
        when name is null then 'missing_bank'
        when bank_fact_count != hrr_vectors then 'stale_bank'
        else 'ready'
    end as status
from (select category, count(*) as held, sum(has_hrr) as hrr_vectors from own group by category)
left join own_banks using (category)
order by held desc, category

-- name: by_memory_banks
select
    name as bank_name,
    (select count(*) from own where coalesce(own.category = own_banks.category, true)) as fact_count,
    facts as bundled_fact_count,
    updated_at
from own_banks
order by updated_at desc, name

-- name: by_trust_histogram
select range as bucket, format('{:.1f}–{:.1f}', range / 10, (range + 1) / 10) as label, count(fact_id) as count
from range(10)
left join own on trust_score is not null and range = least(floor(greatest(trust_score, 0) * 10), 9)
group by range
order by range

-- name: by_growth
select date, count(*) as facts, sum(count(*)) over (order by date) as cumulative_facts
from (select make_timestamp(created_at * 1000000)::date as date from own where created_at > 0)
group by date
order by date

-- name: log
select entry_id as id, epoch(logged_at)::bigint as ts, op, fact_id, detail
from memory_log
where store = {store}
order by entry_id desc
limit {limit}
