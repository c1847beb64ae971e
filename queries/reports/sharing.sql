-- One row per other session that shares messages with the given ones, and side that owns them.
select
    if(session_id in {sessions}, owner_session_id, session_id) as other_id,
    cast(max(messages) as bigint) as messages,
    session_id in {sessions} as is_owner,
    other_id in (select session_id from marks) as is_marked
from staging.copies
where (session_id in {sessions}) != (owner_session_id in {sessions})
group by all
order by is_owner, other_id
