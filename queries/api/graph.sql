-- The figures of one code graph, in the columns of tracedecay's API.

-- name: files
select path, any_value(language) as language, count(*) as node_count from symbols where store = {store} group by path

-- name: nodes_by_kind
select kind, count(*) as count from symbols where store = {store} group by kind order by count desc, kind

-- name: edges_by_kind
select kind, count(*) as count from symbol_edges where store = {store} group by kind order by count desc, kind

-- name: files_by_language
select language, count(*) as count from files group by language order by count desc, language

-- name: largest_files
select path, node_count from files order by node_count desc, path limit {limit}

-- name: totals
select
    (select coalesce(sum(node_count), 0) from files) as nodes,
    (select coalesce(sum(count), 0) from edges_by_kind) as edges,
    (select count(*) from files) as files
