-- One row per summary.
select node_id as summary_id, 'hermes:' || session_id as session_id, depth, summary as text, n.token_count as tokens,
    n.source_token_count as source_tokens, n.expand_hint as hint, created_at
from summary_nodes as n
