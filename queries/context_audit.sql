-- One way in which an LCM store falls short of being lossless.
--
-- store: The store.
-- session_id: The session.
-- problem: `missing_source`, `no_sources`, `cycle`, `missing_payload`, or `uncovered` for a message that no summary stands for though a later one is summarised.
-- summary_id: The summary that has the problem.
-- item_id: The missing source, or the message.
with recursive

nodes as (select store, summary_id, session_id from stored.summaries),

kept as (select store, message_id, session_id, position, role, payload from stored.context_messages),

links as (select store, summary_id, kind, source_id from stored.summary_sources),

reachable (store, summary_id, below) as (
    select store, summary_id, source_id from links where kind = 'summary'
    union
    select reachable.store, reachable.summary_id, links.source_id
    from reachable
    join links on links.store = reachable.store and links.summary_id = below and kind = 'summary'
),

coverage as (
    select *, (store, message_id) in (select (store, source_id) from links semi join nodes using (store, summary_id) where kind = 'message')
        as is_covered
    from kept
)

select store, session_id, 'missing_source' as problem, summary_id, source_id as item_id
from links
join nodes using (store, summary_id)
where (store, kind, source_id) not in (
    select (store, 'summary', summary_id) from nodes union all select (store, 'message', message_id) from kept
)

union all

select store, session_id, 'no_sources', summary_id, null
from nodes
anti join links using (store, summary_id)

union all

select store, session_id, 'cycle', summary_id, null
from nodes
semi join (select * from reachable where summary_id = below) using (store, summary_id)

union all

select store, session_id, 'missing_payload', null, message_id
from kept
where payload = 'missing'

union all

select store, session_id, 'uncovered', null, message_id
from coverage
qualify not is_covered and role != 'system' and position < max(position) filter (is_covered) over (partition by store, session_id)
