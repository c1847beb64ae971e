-- One row per selected subagent that made few requests and changed no file.
select session_id
from session_health
where parent_session_id is not null
    and calls > 0
    and session_id in (select session_id from spent where not is_split)
    and session_id in (select session_id from spend group by session_id having sum(requests) <= {requests})
    and session_id not in (select session_id from call_signals where category in ('Edit', 'Write'))
    and session_id not in (
        select session_id from context_items where regexp_matches(target, '^(sed|tee|mv|cp|rm|patch|git (commit|apply|add))$')
    )
