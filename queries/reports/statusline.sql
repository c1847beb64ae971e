-- One row: a session's cost and context, Claude's cost today, and when Claude's last pause of over five hours ended.
with own as materialized (from staging.rated_spend where agent = 'claude')

select
    sum(cost_usd) filter (root_session_id = {session}),
    arg_max(last_context_tokens, last_at) filter (session_id = {session}),
    sum(cost_usd) filter (started_at >= (now() at time zone {zone})::date::timestamp at time zone {zone}),
    (
        select make_timestamp(epoch_us(max(started_at)))
        from (select started_at, lag(started_at) over (order by started_at) as earlier from (select distinct started_at from own))
        where epoch(started_at) - epoch(earlier) > 5.25 * 3600
    )
from own
