-- One row per file of a project that agents have read or edited, by its path within the project.
with

touches as (
    select session_id, replace(path, '\', '/') as path, true as is_read from file_reads
    union all
    select session_id, replace(path, '\', '/'), false from file_edits
),

placed as (
    select
        replace(cwd, '\', '/') || '/' as folder,
        regexp_extract(project_path, '[^/\\]+$') = {name} as is_same_project,
        case when regexp_matches(path, '^(/|\w:)') then path else folder || regexp_replace(path, '^\./', '') end as whole,
        is_read
    from touches
    join sessions using (session_id)
),

-- A session in a worktree, or on another machine, has the project's files under its own folder.
within as (
    select
        case
            when starts_with(whole, {root}) then regexp_replace(whole[length({root}) + 1:], '^(\.\w+/|\.)worktrees/[^/]+/', '')
            when is_same_project and starts_with(whole, folder) then whole[length(folder) + 1:]
        end as path,
        is_read
    from placed
)

select path, count(*) filter (is_read) as reads, count(*) filter (not is_read) as edits
from within
where path is not null
group by path
