-- What a push runs, in PostgreSQL's own dialect. The tables of rows are made from workbench/team/allowed.py.

-- name: columns
select relname::text, attname::text
from pg_attribute
join pg_class on pg_class.oid = attrelid
join pg_namespace on pg_namespace.oid = relnamespace
where nspname = %s and relkind = 'r' and not attisdropped

-- name: create
create schema if not exists workbench;
create schema if not exists workbench_pushed;
create table if not exists about as select {format} as format, {is_demo} as is_demo;
create table if not exists origins (
    origin text primary key,
    "user" text not null,
    machine text not null,
    token text not null,
    key text not null default '',
    settles_at double precision,
    pushed_at timestamptz
);
create table if not exists shares (
    origin text,
    session_id text,
    layer text,
    version text not null,
    cause text,  -- Why it was rejected.
    model_id text,  -- Of its vectors.
    primary key (origin, session_id, layer)
);
-- The sessions that share their id, a request, a message or an ancestor with another machine's. One too many does no harm.
create table if not exists links (origin text, session_id text, primary key (origin, session_id));
-- As in the index of words: no accents or signs, and each character of an unspaced script as a word.
create or replace function plain(text) returns text language sql immutable parallel safe as $$
    select regexp_replace(
        regexp_replace(
            normalize(regexp_replace(normalize(left($1, 100000), nfd), {accents}, '', 'g'), nfc), {unspaced}, ' \1 ', 'g'
        ),
        '[ -/:-@[-`{-~]+', ' ', 'g'
    )
$$

-- name: create_others
create or replace view workbench.machines as
select
    origin,
    "user",
    machine,
    pushed_at,
    count(*) filter (where layer = 'figures' and cause is null) as sessions,
    count(*) filter (where layer = 'text' and cause is null) as text_sessions,
    count(cause) as rejected
from origins
left join shares using (origin)
group by origins.origin

-- name: last_push
select "user", machine, token, key, settles_at from origins where origin = %s

-- name: claim
insert into origins (origin, "user", machine, token) values (%s, %s, %s, %s)
on conflict (origin) do update set pushed_at = now()

-- name: finish
update origins set ("user", machine, token, key, settles_at, pushed_at) = (%s, %s, %s, %s, %s, now()) where origin = %s

-- name: link
with

pairs as (
    select own.session_id, other.origin as other_origin, other.session_id as other_session_id
    from sessions as own
    join sessions as other on other.session_id = own.session_id and other.origin != own.origin
    where own.origin = %(origin)s and own.session_id = any(%(sessions)s)
    union
    select own.session_id, other.origin, other.session_id
    from requests as own
    join requests as other on other.request_hash = own.request_hash and other.origin != own.origin
    where own.origin = %(origin)s and own.session_id = any(%(sessions)s)
    union
    select own.session_id, other.origin, other.session_id
    from messages as own
    join messages as other on other.message_id = own.message_id and other.origin != own.origin
    where own.origin = %(origin)s and own.session_id = any(%(sessions)s)
    union
    select own.session_id, other.origin, other.session_id
    from kinship as own
    join kinship as other on other.kin_hash = own.kin_hash and other.origin != own.origin
    where own.origin = %(origin)s and own.session_id = any(%(sessions)s)
)

insert into links
select %(origin)s, session_id from pairs
union
select other_origin, other_session_id from pairs
on conflict do nothing

-- name: pgvector
select nspname
from pg_extension
join pg_type on typnamespace = extnamespace and typname = 'halfvec'
join pg_namespace on pg_namespace.oid = extnamespace
where extname = 'vector'

-- name: create_passages
create table passages (
    origin text not null,
    session_id text not null,
    message_id text,
    role text not null,
    created_at timestamptz,
    model_id text not null,
    model text not null,
    text text not null,
    embedding halfvec not null
);
create index passages_by_session on passages (session_id, origin)

-- name: index_passages
create index if not exists {name} on passages using hnsw ((embedding::halfvec({size})) halfvec_cosine_ops)
where model_id = {model}
