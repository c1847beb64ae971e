-- One pull request that Claude Code linked to one session.
--
-- session_id: The session that a person started.
-- url: The pull request.
-- linked_at: When it was first linked.
select coalesce(root_session_id, session_id) as session_id, staging.mask(name) as url, min(logged_at) as linked_at
from archived.notices
left join staging.session_facts using (session_id)
where kind = 'pull_request'
group by 1, name
