-- One row per session that has text: its last time, and the agent's last total for it.
select session_id, ended_at, reported_cost_usd
from (
    select session_id, max(created_at) as ended_at
    from archived.parts
    anti join staging.outranked_text using (session_id, source_rank)
    group by session_id
)
full join (
    select session_id, arg_max(cost_usd, (line, row_id)) as reported_cost_usd
    from archived.own_totals
    group by session_id
) using (session_id)
