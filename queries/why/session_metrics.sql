-- One row per session that a person started, on the day when it began, with its subagents' figures.
select
    session,
    min(day) as day,
    count(*) filter (kind = 'prompt') as prompts,
    sum(cost_usd)::double as cost,
    sum(calls) as calls,
    sum(failed_calls) as failures,
    count(*) filter (is_interruption and session_id = session) as interruptions,
    sum(context_tokens) filter (session_id = session) as context,
    count(context_tokens) filter (session_id = session) as replies
from messages_chosen
where day is not null
group by session
order by day, session
