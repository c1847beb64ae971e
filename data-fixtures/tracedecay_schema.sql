-- The tables of a tracedecay store that Workbench reads or writes, in the generation with user_version 18.
pragma user_version = 18;

create table memory_facts (
    fact_id integer primary key autoincrement,
    content text unique,
    category text default 'general',
    tags text default '[]',
    metadata text default '{}',
    trust_score real default 0.5,
    retrieval_count integer default 0,
    access_count integer default 0,
    helpful_count integer default 0,
    unhelpful_count integer default 0,
    created_at integer default 0,
    updated_at integer default 0,
    hrr_vector blob,
    hrr_precision text default 'f32'
);
create table memory_entities (entity_id integer primary key, name text, normalized_name text unique, created_at integer);
create table memory_fact_entities (
    fact_id integer references memory_facts on delete cascade,
    entity_id integer references memory_entities on delete cascade,
    primary key (fact_id, entity_id)
);
create index links_by_entity on memory_fact_entities (entity_id);
create table memory_banks (bank_name text unique, vector blob, fact_count integer, updated_at integer);
create table memory_bank_dirty (bank_name text primary key, updated_at integer);
create table memory_oplog (id integer primary key, ts integer, op text, fact_id integer, detail_json text);

create virtual table memory_facts_fts using fts5 (content, tags, content = memory_facts);
create trigger index_fact after insert on memory_facts begin
    insert into memory_facts_fts (rowid, content, tags) values (new.rowid, new.content, new.tags);
end;
create trigger unindex_fact after delete on memory_facts begin
    insert into memory_facts_fts (memory_facts_fts, rowid, content, tags) values ('delete', old.rowid, old.content, old.tags);
end;
create trigger reindex_fact after update of content, tags on memory_facts begin
    insert into memory_facts_fts (memory_facts_fts, rowid, content, tags) values ('delete', old.rowid, old.content, old.tags);
    insert into memory_facts_fts (rowid, content, tags) values (new.rowid, new.content, new.tags);
end;

create table nodes (
    id text primary key, kind text, name text, qualified_name text, file_path text, start_line integer, end_line integer,
    signature text
);
create table edges (source text, target text, kind text, line integer);
