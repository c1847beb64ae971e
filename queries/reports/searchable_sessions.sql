-- One row per session that has text to search, with a number that changes when that text does.
select session_id, version, coalesce(root_session_id, session_id), project, title
from (select session_id, bit_xor(hash(key, message_id, role, tool, created_at)) as version from working.documents group by 1)
left join staging.session_facts using (session_id)
left join staging.session_titles using (session_id)
