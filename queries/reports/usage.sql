-- One row per day, agent and model of the selected requests and, if asked, per session or quarter-hour.
select
    day,
    agent,
    coalesce(model, 'unknown'),
    case when {by_session} then session end,
    min(file),
    case when {by_session} then project end,
    epoch_us(min(first_at)) as first,
    epoch_us(max(last_at)),
    sum(requests),
    sum(input_tokens),
    sum(output_tokens),
    sum(cache_write_tokens),
    sum(cache_read_tokens),
    sum(reasoning_tokens),
    cast(sum(cost_usd) * 1000000 as bigint)
from selected
left join (select session_id, first_file as file from staging.session_facts) using (session_id)
group by 1, 2, 3, 4, 6, case when {by_quarter} then started_at end, cost_usd is null
order by first, 3, 4
