-- One row per source of a summary.
select node_id as summary_id, source.key as position, iif(n.source_type = 'nodes', 'summary', 'message') as kind,
    source.value as source_id
from summary_nodes as n, json_each(iif(json_valid(n.source_ids), n.source_ids, '[]')) as source
