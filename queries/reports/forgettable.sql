-- One row per session, with what a person would want to know before forgetting it.
select
    session_id,
    root_session_id,
    title,
    project,
    project_path,
    last_at,
    max(last_at) over family as family_last_at,
    bool_or(session_id in (select session_id from marks)) over family as is_marked,
    messages,
    messages > 0 or title is not null or session_id in (select session_id from staging.copies) as has_text,
    cost_usd
from session_health
join (select session_id, project_path from sessions) using (session_id)
window family as (partition by root_session_id)
