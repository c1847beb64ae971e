-- One row per session for which the agent logged a cost of its own: a total, which covers its subagents, or one a request.
with

by_request as (
    select root_session_id as session, sum(reported_cost_usd) as theirs, sum(cost_usd) as ours
    from requests
    where reported_cost_usd > 0
    group by session
),

whole as (
    select root_session_id as session, max(reported_cost_usd) filter (session_id = root_session_id) as theirs, sum(cost_usd) as ours
    from sessions
    group by session
    having theirs > 0
)

select session, split_part(session, ':', 1) as agent, ours as cost_usd, theirs as reported_usd, theirs - ours as difference_usd
from (from whole union all from by_request anti join whole using (session))
order by abs(difference_usd) desc nulls last, session
