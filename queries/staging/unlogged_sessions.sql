-- One row per session that has a reply which logged usage may not cover, with a number that changes when its text does.
with

candidates as (
    select distinct session_id, unbilled.session_id is not null as is_unbilled
    from archived.parts
    anti join staging.outranked_text using (session_id, source_rank)
    left join staging.unbilled_sessions as unbilled using (session_id)
    where kind = 'reply' and request_id is null and coalesce(is_unlogged, unbilled.session_id is not null)
),

-- A later sighting in another session may take a message away from this one.
written as (
    select own.session_id, parts.row_id
    from (select distinct session_id, message_id from archived.parts semi join candidates using (session_id)) as own
    join archived.parts using (message_id)
    union all
    select session_id, row_id from archived.results
)

select session_id, is_unbilled, max(row_id) * 2 + cast(is_unbilled as integer) as version
from written
join candidates using (session_id)
group by session_id, is_unbilled
