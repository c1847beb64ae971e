-- One row per session and thing that it may have in common with a fork or an original: a line or else an ancestor,
-- and each message of the user's. An OpenCode fork keeps only the time of such a message, and not its id.
select distinct session_id, cast(md5_number_lower(kin) >> 1 as bigint) as kin_hash
from (
    select session_id, unnest([coalesce(line_fingerprint, session_id), ancestor_session_id]) as kin
    from archived.requests
    join (select session_id, ancestor_session_id from staging.session_facts) using (session_id)
    where coalesce(line_fingerprint, counter_fingerprint) is not null
    union all
    select session_id, if(agent in ('opencode', 'kilo'), 'opencode:' || epoch_ms(created_at), message_id)
    from timeline
    where role = 'user'
)
where kin is not null
