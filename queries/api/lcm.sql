-- One context store, in the columns of tracedecay's API. A session's id has no agent in front.

-- name: own_links
from summary_sources where store = {store}

-- name: own_messages
select
    message_id as store_id,
    regexp_replace(session_id, '^[^:]*:', '') as session_id,
    role,
    source,
    floor(epoch(created_at))::bigint as timestamp,
    tokens as token_estimate,
    text as content,
    position as ordinal,
    if(payload is null, 'inline', 'external') as storage_kind,
    coalesce(summary_node_ids, []) as summary_node_ids
from context_messages
left join (
    select source_id as message_id, list(summary_id order by summary_id) as summary_node_ids
    from own_links
    where kind = 'message'
    group by source_id
) using (message_id)
where store = {store}
    and ({session_id} is null or {session_id} in (context_messages.session_id, regexp_replace(context_messages.session_id, '^[^:]*:', '')))

-- name: own_nodes
select
    summary_id as node_id,
    regexp_replace(session_id, '^[^:]*:', '') as session_id,
    depth,
    if(summary_id in (select summary_id from own_links where kind = 'summary'), 'nodes', 'messages') as source_type,
    tokens as token_count,
    source_tokens as source_token_count,
    floor(epoch(created_at))::bigint as created_at,
    floor(epoch(summaries.created_at))::bigint as latest_at,
    coalesce(hint, '') as expand_hint,
    text as summary
from summaries
where store = {store}
    and ({session_id} is null or {session_id} in (summaries.session_id, regexp_replace(summaries.session_id, '^[^:]*:', '')))

-- name: totals
from (select count(*) as messages_total, count(distinct session_id) as sessions_total from own_messages), (
    select
        count(*) as summary_nodes_total,
        count(distinct session_id) as summary_node_sessions_total,
        coalesce(max(depth), 0) as max_summary_depth
    from own_nodes
)

-- name: role_counts
select role, count(*) as count from own_messages group by role order by count desc, role

-- name: source_counts
select source, count(*) as count from own_messages group by source order by count desc, source

-- name: depth_counts
select depth, count(*) as count from own_nodes group by depth order by depth

-- name: latest_sessions
select session_id, count(*) as message_count, arg_max(store_id, ordinal) as last_store_id, max(timestamp) as last_timestamp
from own_messages
group by session_id
order by last_timestamp desc nulls last, session_id
limit {limit}

-- name: latest_summary_nodes
from own_nodes order by created_at desc, node_id limit {limit}

-- name: timely
select 'message' as kind, store_id as id, timestamp as moment, content as text from own_messages
union all
select 'summary', node_id, created_at, concat_ws(' ', summary, expand_hint) from own_nodes

-- name: matching
select kind, id
from (select *, replace(lower(text), '_', ' ') as lowered, strip_accents(lowered) as plain from timely)
where coalesce(moment >= {since}, {since} is null)
    and coalesce(moment <= {until}, {until} is null)
    and list_bool_and(list_transform({patterns}, lambda pattern: regexp_matches(plain, pattern) or regexp_matches(lowered, pattern)))

-- name: matching_messages
select *, count(*) over () as total
from own_messages
where store_id in (select id from matching where kind = 'message')
    and coalesce(role = {role}, {role} is null)
    and coalesce(source = {source}, {source} is null)
order by timestamp desc nulls last, ordinal desc, store_id
limit {limit} offset {offset}

-- name: matching_summary_nodes
select *, count(*) over () as total
from own_nodes
where node_id in (select id from matching where kind = 'summary')
order by created_at desc, node_id
limit {limit} offset {offset}

-- name: session_counts
from (select count(*) as message_count, coalesce(sum(token_estimate), 0) as token_estimate_total from own_messages), (
    select
        count(*) as summary_node_count,
        coalesce(sum(token_count), 0) as summary_token_count,
        coalesce(sum(source_token_count), 0) as source_token_count
    from own_nodes
)

-- name: paged_messages
from own_messages order by ordinal * {direction}, timestamp * {direction}, store_id limit {limit} offset {offset}

-- name: paged_summary_nodes
from own_nodes order by depth, created_at, node_id limit {limit} offset {offset}

-- name: one_node
from own_nodes where node_id = {node_id}

-- name: links
from own_links where summary_id = {node_id} order by position

-- name: source_messages
select own_messages.* from own_messages join links on kind = 'message' and source_id = store_id order by position

-- name: source_nodes
select own_nodes.* from own_nodes join links on kind = 'summary' and source_id = node_id order by position

-- name: buckets
select strftime(make_timestamp(timestamp * 1000000), {spelling}) as bucket, count(*) as count, sum(token_estimate) as token_estimate
from own_messages
where timestamp is not null
group by bucket
order by bucket desc
limit {limit}

-- name: node_buckets
select strftime(make_timestamp(created_at * 1000000), {spelling}) as bucket, count(*) as count
from own_nodes
where created_at is not null
group by bucket
order by bucket desc
limit {limit}

-- name: undated
select count(*) as count, coalesce(sum(token_estimate), 0) as token_estimate from own_messages where timestamp is null

-- name: compressed
select
    session_id,
    node_id,
    grouping(session_id, node_id) as level,
    max(depth) as depth,
    count(*) as node_count,
    coalesce(sum(source_token_count), 0) as source_token_count,
    coalesce(sum(token_count), 0) as token_count,
    coalesce(round(sum(source_token_count) / nullif(sum(token_count), 0), 2), 0) as ratio
from own_nodes
group by rollup (session_id, node_id)

-- name: overall
select source_token_count, token_count, ratio, node_count from compressed where level = 3

-- name: by_session
select session_id as key, node_count, source_token_count, token_count, ratio
from compressed
where level = 1
order by source_token_count desc, key
limit {limit}

-- name: by_node
select node_id as key, session_id, depth, source_token_count, token_count, ratio
from compressed
where level = 0
order by source_token_count desc, key
limit {limit}
