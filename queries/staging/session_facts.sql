-- One row per session, from all that the files say about it.
with recursive

latest_per_file as materialized (
    select *
    from archived.threads
    qualify row_number() over (partition by session_id, source_path order by row_id desc) = 1
),

-- A parent whose file was gone before it could be read is known through its subagents.
described as (
    select * from latest_per_file
    union all by name
    select parent_session_id as session_id, reader, root, account, cwd, repository, branch, started_at, source_path,
        source_rank, is_guess
    from latest_per_file
    where parent_session_id not in (select session_id from latest_per_file) and parent_session_id is not null
),

-- The best source describes a session, and of its files the one in which the session began.
threads as (
    select
        unnest(arg_min(described, (is_guess, source_rank, started_at, source_path))),
        arg_min(ancestor_session_id, (started_at, source_path)) as known_ancestor_id,
        arg_min(cwd, (is_guess, source_rank, started_at, source_path)) as known_cwd,
        min(started_at) as earliest_at
    from described
    group by session_id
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
        coalesce(top.repository, top.known_cwd, threads.repository, threads.known_cwd) as folder
    from threads
    left join roots using (session_id)
    left join threads as top on top.session_id = roots.root_session_id
),

-- Agents spell one folder on Windows as `c:\app`, `C:/app` or `\\?\C:\app`.
spelled as (
    select
        folder,
        regexp_extract(folder, '^(?:\\\\\?\\)?([A-Za-z]:[/\\].*)', 1) as on_drive,
        if(on_drive = '', folder, upper(on_drive[1]) || replace(on_drive[2:], '/', '\')) as spelling
    from (select distinct folder from located where folder is not null)
),

-- Worktrees fold into their project. Those of the Codex app keep only the project's name.
folders as (
    select
        folder,
        regexp_replace(
            regexp_replace(spelling, '[/\\](\.claude[/\\]|\.)worktrees[/\\].*|\b[/\\]$', ''),
            '.*[/\\]\.codex[/\\]worktrees[/\\][^/\\]+[/\\]([^/\\]+).*', '\1'
        ) as project_path,
        coalesce(nullif(regexp_extract(project_path, '[^/\\]+$'), ''), project_path) as name,
        regexp_extract(project_path, '([^/\\]+[/\\])?[^/\\]*$') as longer_name,
        nullif(project_path, name) as full_path
    from spelled
),

-- A project has its folder's name, with more of the path where two would otherwise be confused.
projects as (
    select
        folder,
        project_path,
        case
            when project_path = name then name
            when min(full_path) over (partition by name) = max(full_path) over (partition by name) then name
            when min(full_path) over (partition by longer_name) = max(full_path) over (partition by longer_name)
                then longer_name
            else project_path
        end as project
    from folders
)

select
    session_id,
    parent_session_id,
    root_session_id,
    forked_from_session_id,
    known_ancestor_id as ancestor_session_id,
    split_part(session_id, ':', 1) as agent,
    agent_version,
    coalesce(accounts.account, located.account) as account,
    project,
    project_path,
    known_cwd as cwd,
    branch,
    coalesce(started_at, earliest_at) as started_at,
    reader,
    source_path as first_file,
    source_rank,
    is_guess
from located
left join projects using (folder)
left join given.accounts using (reader, root)
