-- One row per summary.
select
    coalesce(n.node_id, n.summary_id) as summary_id,
    session_id(n.provider, n.session_id, s.parent_session_id) as session_id,
    n.depth as depth,
    n.summary_text as text,
    n.summary_token_count as tokens,
    n.source_token_count as source_tokens,
    n.expand_hint as hint,
    n.created_at as created_at
from {summaries} as n
left join sessions as s on s.provider = n.provider and s.session_id = n.session_id
