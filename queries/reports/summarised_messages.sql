-- One row per message under a summary, in order. A cycle is followed once.
with recursive

below (source_id, kind, place, path) as (
    select source_id, kind, [position], [summary_id]
    from summary_sources
    where store = {store} and summary_id = {summary}
    union all
    select next.source_id, next.kind, place || [position], path || [summary_id]
    from below
    join summary_sources as next on next.store = {store} and next.summary_id = below.source_id and below.kind = 'summary'
    where not list_contains(path, summary_id) and len(path) < 64
)

select source_id as message_id, role, created_at, tokens, payload, text
from (select source_id, min(place) as place from below where kind = 'message' group by source_id)
left join (from context_messages where store = {store}) on message_id = source_id
order by place
