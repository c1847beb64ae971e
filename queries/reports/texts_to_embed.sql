-- One row per prompt, reply, summary and title of some sessions, masked.
with

wanted as materialized (
    from ({searchable})
    where session_id in {sessions} and role in ('user', 'assistant', 'summary', 'title')
)

select session_id, key, message_id, role, epoch_us(created_at) // 1000000 as second, coalesce(masked, text) as text
from wanted
left join (select row_id * 4 as key, text from archived.parts where session_id in {sessions}) using (key)
order by session_id, key
