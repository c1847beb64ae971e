-- One row per session and kind of secret, with the first message that holds one. The latest come first.
select
    session_id,
    title,
    project,
    kind,
    count(distinct secret_number) as secrets,
    count(*) as places,
    max(created_at) as last_at,
    arg_min(message_id, (created_at, message_id)) as message_id
from secrets
left join sessions using (session_id)
group by session_id, title, project, kind
order by last_at desc, session_id, kind
