-- One row per priced request, with the place of its reply. One that its agent links to no reply belongs to the last reply
-- before it, or else to the first message.
select requests.*, coalesce(linked.ordinal, earlier.ordinal, 1) as ordinal, linked.ordinal is not null as is_linked
from staging.priced_requests as requests
left join (select session_id, request_id, min(ordinal) as ordinal from staging.message_order group by all) as linked
    using (session_id, request_id)
asof left join (
    select session_id, created_at, max(ordinal) as ordinal from staging.message_order where kind = 'reply' group by all
) as earlier
    on earlier.session_id = requests.session_id and earlier.created_at <= requests.requested_at
