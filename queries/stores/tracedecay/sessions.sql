-- One row per session, and one per Claude Code transcript that the global store knows only by its `turns`.
select
    s.session_id as key,
    s.provider as scope,
    session_id(s.provider, s.session_id, s.parent_session_id) as session_id,
    session_id(s.provider, s.parent_session_id, null) as parent_session_id,
    s.project_path as cwd,
    s.started_at as started_at,
    s.provider = 'claude' and s.session_id like 'agent-%' and s.parent_session_id is null as is_guess,
    s.title as title,
    json_array(s.ended_at, s.metadata_json, (
        select count(m.rowid) || ':' || total(m.ordinal) || ':' || total(m.rowid)
        from (select 1) left join {messages} as m on m.provider = s.provider and m.session_id = s.session_id
    )) as changes
from (select 1) left join sessions as s
where s.session_id is not null

union all

select t.session_id, 'turns', 'claude:' || t.session_id, null, min(t.project_hash), min(t.timestamp), true, null,
    count(*) || ':' || total(t.output_tokens)
from (select 1) left join turns as t
where t.session_id is not null
group by 1
