-- One row per session and other session that owns some of its messages, as a fork's original does.
select parts.session_id, owned.session_id as owner_session_id, count(distinct message_id) as messages
from archived.parts
join (select message_id, session_id from staging.message_order) as owned using (message_id)
where parts.session_id != owned.session_id
group by all
