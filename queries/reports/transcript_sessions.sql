-- One row per session of a family, with all that its reader says of it.
select *
from session_health
join (select session_id, cwd, branch, forked_from_session_id from sessions) using (session_id)
left join (
    select session_id, arg_max(owner_session_id, messages) as copied_from, sum(messages) as copied_messages
    from staging.copies
    group by session_id
) using (session_id)
where session_id in {sessions}
