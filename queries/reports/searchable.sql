-- One row per text that a search can find. An LCM summary or a title is in no segment, and has a key below zero.
-- The `message_id` of such a summary is its store and its id.
select *
from staging.documents
union all
select -1 - cast(hash(session_id, text) >> 2 as bigint), session_id, min(store || '#' || summary_id), 'summary', null,
    min(created_at), staging.masked(text)
from stored.summaries
where session_id is not null and text != ''
group by session_id, text
union all
select -1 - cast(hash(title, session_id, 0) >> 2 as bigint), session_id, null, 'title', null, started_at, title
from staging.session_titles
left join staging.session_facts using (session_id)
where not is_quoted and title != ''
