-- One row per agent: what is known of its sessions, and how well.
with

known as (
    select agent, count(*) as sessions, count(*) filter (is_second_hand) as second_hand_sessions
    from sessions
    group by agent
),

billed as (
    select agent, cast(sum(requests) as bigint) as requests, cast(sum(partial_requests) as bigint) as partial_requests
    from spend
    group by agent
),

measured as (
    select agent, count(*) as unlogged_messages
    from message_tokens
    group by agent
)

select
    known.*,
    coalesce(requests, 0) as requests,
    coalesce(partial_requests, 0) as partial_requests,
    coalesce(unlogged_messages, 0) as unlogged_messages
from known
left join billed using (agent)
left join measured using (agent)
order by agent
