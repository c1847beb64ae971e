-- One row per session. A child is a subagent, unless it is a branch or goes on after a compression.
with

linked as (
    select
        s.id as id,
        case
            when s.parent_session_id is null then null
            when s.model_config like '%"\_branched\_from"%' escape '\' then 'fork'
            when s.model_config like '%"\_delegate\_from"%' escape '\' or s.source = 'subagent' then 'subagent'
            when parent.end_reason in ('compression', 'branched') then 'fork'
            else 'subagent'
        end as relation
    from sessions as s
    left join sessions as parent on parent.id = s.parent_session_id
)

select
    id as key,
    'hermes:' || id as session_id,
    iif(relation = 'subagent', 'hermes:' || s.parent_session_id, null) as parent_session_id,
    iif(relation = 'fork', 'hermes:' || s.parent_session_id, null) as forked_from_session_id,
    coalesce(s.git_repo_root, s.cwd) as cwd,
    s.git_branch as branch,
    started_at,
    s.title as title,
    s.model as model,
    json_array(
        s.ended_at, s.input_tokens, s.output_tokens, s.cache_read_tokens, s.actual_cost_usd,
        (select count(*) || ':' || total(m.id) from messages as m where session_id = s.id),
        (select total(u.input_tokens + u.output_tokens) from (select 1) left join session_model_usage as u on u.session_id = s.id)
    ) as changes
from sessions as s
join linked using (id)
