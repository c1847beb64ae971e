-- One running total per model and side task of one session, and one for the rest of the session's own total.
-- Older stores have only the latter, which leaves out the side tasks.
with

per_model as (
    select
        u.model as model,
        coalesce(u.task, '') as task,
        max(u.last_seen) as at,
        sum(u.api_call_count) as calls,
        sum(u.input_tokens) as input,
        sum(u.output_tokens) as output,
        sum(u.cache_read_tokens) as read,
        sum(u.cache_write_tokens) as written,
        sum(u.reasoning_tokens) as reasoning,
        coalesce(nullif(sum(u.actual_cost_usd), 0), nullif(sum(u.estimated_cost_usd), 0)) as cost
    from (select 1) left join session_model_usage as u on u.session_id = :key
    where u.session_id is not null
    group by 1, 2
)

select
    :session_id || ':' || coalesce(model, '') || ':' || task as request_id,
    at,
    nullif(model, 'unknown') as model,
    input as input_tokens,
    output as output_tokens,
    read as cache_read_tokens,
    written as cache_write_tokens,
    reasoning as reasoning_tokens,
    cost as reported_cost_usd,
    calls as request_count,
    0 as revision,
    true as is_aggregate
from per_model

union all

select
    :session_id || ':rest',
    max(
        coalesce(s.ended_at, 0), coalesce(max(at), 0),
        coalesce((select timestamp from messages where session_id = :key order by id desc limit 1), 0)
    ),
    :model,
    max(s.input_tokens - coalesce(sum(input), 0), 0),
    max(s.output_tokens - coalesce(sum(output), 0), 0),
    max(s.cache_read_tokens - coalesce(sum(read), 0), 0),
    max(s.cache_write_tokens - coalesce(sum(written), 0), 0),
    max(s.reasoning_tokens - coalesce(sum(reasoning), 0), 0),
    iif(count(task) = 0, coalesce(nullif(s.actual_cost_usd, 0), nullif(s.estimated_cost_usd, 0)), null),
    max(s.api_call_count - coalesce(sum(calls), 0), 0),
    count(task) > 0,  -- An upgrade moves the same total into rows per model.
    true
from sessions as s
left join per_model on task = ''
where s.id = :key
