-- Search, in PostgreSQL's own dialect. A hit starts with a key that is the same for every machine's copy of a text.

-- name: within
(%(role)s::text is null or role = %(role)s)
and (%(first)s::bigint is null or created_at >= to_timestamp(%(first)s))
and (%(last)s::bigint is null or created_at < to_timestamp(%(last)s::bigint + 1))
and (
    num_nonnulls(%(agent)s::text, %(project)s::text, %(session)s::text) = 0
    or (origin, session_id) in (
        select origin, session_id
        from sessions
        where (%(agent)s::text is null or agent = %(agent)s)
            and (%(project)s::text is null or project = %(project)s)
            and (%(session)s::text is null or %(session)s in (session_id, root_session_id))
    )
)

-- name: words
with

wanted as (
    select string_agg('(' || phrase::text || case when is_prefix then ':*' else '' end || ')', ' & ')::tsquery as query
    from unnest(%(terms)s::text[], %(prefixes)s::boolean[]) as terms (term, is_prefix),
        phraseto_tsquery('simple', plain(term)) as phrase
    where numnode(phrase) > 0
),

texts as not materialized (
    select origin, session_id, message_id, role, created_at, text, words from messages
    union all
    select origin, session_id, null, 'title', started_at, title, words
    from titles
    join sessions using (origin, session_id)
    where not is_quoted
),

found as (
    select distinct on (1) coalesce(message_id, session_id) as key, origin, session_id, message_id, role, created_at, text,
        ts_rank(words, (select query from wanted), 1) as score
    from texts
    where words @@ (select query from wanted) and {within}
    order by 1, origin, session_id
)

select *, count(*) over () from found order by score desc, created_at desc nulls last, key limit %(depth)s

-- name: models
select model_id, count(distinct session_id) from shares where layer = 'text' and cause is null group by model_id

-- name: depth
-- From pgvector 0.8, the index is read on until enough rows have passed the filters.
select set_config('hnsw.ef_search', %s, false), (
    select set_config('hnsw.iterative_scan', 'strict_order', false)
    from pg_extension
    where extname = 'vector' and extversion not like '0.7.%%'
)

-- name: meaning
select coalesce(message_id, session_id) as key, origin, session_id, message_id, role, created_at, text
from passages
where model_id = {model} and {within}
order by embedding::halfvec({size}) <=> %(vector)s::halfvec({size})
limit 2 * %(depth)s

-- name: about
select root_session_id, agent, project, coalesce(root.title, own.title)
from sessions
left join titles as own using (origin, session_id)
left join titles as root on root.origin = sessions.origin and root.session_id = root_session_id
where sessions.origin = %s and sessions.session_id = %s
