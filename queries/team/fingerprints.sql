-- One row per request that a fork could repeat under another id, with all that `staging/copied_requests` asks of it.
-- Those that are not billed here go too, as they show which of another machine's are copies.
select
    session_id,
    request_id,
    md5(line_fingerprint) as line_fingerprint,
    counter_fingerprint,
    min(counter_turn_id) as counter_turn_id,
    bool_or(may_be_inherited) as may_be_inherited,
    min(copy_rank) as copy_rank,
    min(requested_at) as requested_at,
    min(line) as line,
    min(ancestor_session_id) as ancestor_session_id
from archived.requests
join (select session_id, ancestor_session_id from staging.session_facts) using (session_id)
where coalesce(line_fingerprint, counter_fingerprint) is not null
group by session_id, request_id, requests.line_fingerprint, counter_fingerprint
