-- One row per session, from all that the files say about it.
with recursive

latest_per_file as (
    select *
    from archived.threads
    qualify row_id = max(row_id) over (partition by session_id, source_path)
),

threads as (
    select
        session_id, agent, root, account, parent_session_id, forked_from_session_id, ancestor_session_id,
        cwd, repository, branch, agent_version, started_at,
        max(ended_at) over (partition by session_id) as ended_at,
        max(reported_cost_usd) over (partition by session_id) as reported_cost_usd
    from latest_per_file
    qualify row_number() over (partition by session_id order by started_at nulls last, source_path) = 1
),

-- A subagent's spend belongs to the session that a person started, even one whose file is missing.
ancestry as (
    select session_id, parent_session_id as root_session_id, 1 as depth
    from threads
    where parent_session_id is not null
    union all
    select ancestry.session_id, threads.parent_session_id, ancestry.depth + 1
    from ancestry
    join threads on threads.session_id = ancestry.root_session_id
    where threads.parent_session_id is not null and ancestry.depth < 32
),

roots as (
    select session_id, arg_max(root_session_id, depth) as root_session_id
    from ancestry
    group by session_id
),

located as (
    select
        threads.*,
        coalesce(roots.root_session_id, threads.session_id) as root_session_id,
        coalesce(top.repository, top.cwd, threads.repository, threads.cwd) as folder
    from threads
    left join roots using (session_id)
    left join threads as top on top.session_id = roots.root_session_id
),

-- Worktrees fold into their project. Those of the Codex app keep only the project's name.
folders as (
    select
        folder,
        regexp_replace(
            regexp_replace(folder, '[/\\](\.claude[/\\]|\.)worktrees[/\\].*|\b[/\\]$', ''),
            '.*[/\\]\.codex[/\\]worktrees[/\\][^/\\]+[/\\]([^/\\]+).*', '\1'
        ) as project_path,
        coalesce(nullif(regexp_extract(project_path, '[^/\\]+$'), ''), project_path) as name,
        regexp_extract(project_path, '([^/\\]+[/\\])?[^/\\]*$') as longer_name
    from (select distinct folder from located where folder is not null)
),

-- A project has its folder's name, with more of the path where two would otherwise be confused.
projects as (
    select
        folder,
        project_path,
        case
            when count(distinct nullif(project_path, name)) over (partition by name) <= 1 then name
            when count(distinct project_path) over (partition by longer_name) = 1 then longer_name
            else project_path
        end as project
    from folders
)

select
    located.* exclude (account, root, repository, folder),
    coalesce(accounts.account, located.account) as account,
    projects.project,
    projects.project_path
from located
left join projects using (folder)
left join given.accounts using (agent, root)
