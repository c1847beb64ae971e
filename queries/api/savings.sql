-- Savings, tokens and cost from a moment on, in the columns of tracedecay's API. A day is its first second, in UTC.

-- name: saved
select *, floor(epoch(called_at) / 86400)::bigint * 86400 as day from savings where coalesce(epoch(called_at), 0) >= {since}

-- name: total
select coalesce(sum(saved_tokens), 0) as saved_tokens, count(*) as calls from saved

-- name: by_day
select day, sum(saved_tokens) as saved_tokens, count(*) as calls from saved where day is not null group by day order by day desc

-- name: by_tool
select tool, sum(saved_tokens) as saved_tokens, count(*) as calls from saved group by tool order by 2 desc, 1 limit 50

-- name: by_project
select project_path as project, sum(saved_tokens) as saved_tokens, count(*) as calls from saved group by 1 order by 2 desc, 1 limit 50

-- name: lifetime
select coalesce(sum(saved_tokens), 0) as total_tokens_saved from savings_counters

-- name: lifetime_projects
select project_path as path, saved_tokens as tokens_saved from savings_counters where saved_tokens > 0 order by 2 desc, 1 limit 25

-- name: counted
select
    session_id, model, 'actual' as basis, epoch(started_at) as second, requests as messages, input_tokens, output_tokens,
    cache_read_tokens, cache_write_tokens, cost_usd, null as tokenizer
from spend
union all
select
    session_id, model, basis, epoch(created_at), 1, input_tokens, output_tokens, 0, 0, null,
    case when vocabulary is not null then {encoder: vocabulary, exact: not is_approximate} end
from message_tokens

-- name: timely
-- Usage is summed by the quarter-hour, so a range starts on one.
select *, floor(second / 86400)::bigint * 86400 as day from counted where coalesce(second, 0) >= {since} // 900 * 900

-- name: all_tiers
select basis, sum(columns('messages|_tokens')) from counted group by all

-- name: model_tiers
select model, basis, any_value(tokenizer) as tokenizer, sum(columns('messages|_tokens')) from timely group by all order by model, basis

-- name: day_tiers
select day, basis, sum(columns('messages|_tokens')) from timely where day is not null group by all order by day, basis

-- name: session_tiers
select session_id, model, basis, any_value(tokenizer) as tokenizer, sum(columns('messages|_tokens'))
from counted
where list_contains({ids}::text[], session_id)
group by all
order by model, basis

-- name: model_sessions
select model, count(distinct session_id) as sessions from timely group by model

-- name: session_totals
select
    (select count(*) from sessions) as session_count,
    count(distinct model) as model_count,
    coalesce(sum(messages) filter (model is null), 0) as unknown_model_messages
from counted

-- name: begun
from sessions where coalesce(epoch(started_at), epoch(ended_at), 0) >= {since}

-- name: sessions_in_range
select count(*) as total from begun

-- name: paged_sessions
select
    session_id as id,
    agent as provider,
    regexp_replace(session_id, '^[^:]*:', '') as session_id,
    title,
    floor(epoch(started_at))::bigint as started_at,
    floor(epoch(ended_at))::bigint as last_message_at,
    parent_session_id is not null as is_subagent
from begun
order by begun.started_at desc nulls last, id
limit {limit} offset {offset}

-- name: billed
select *, input_tokens + output_tokens as tokens from timely where basis = 'actual'

-- name: turns
select coalesce(sum(messages), 0) as turn_count, coalesce(sum(cost_usd), 0) as total_cost_usd, coalesce(sum(tokens), 0) as total_tokens
from billed

-- name: turns_by_model
select model, sum(cost_usd) as cost_usd, sum(tokens) as total_tokens, 'actual' as cost_basis from billed group by model order by 2 desc, 1

-- name: turns_by_day
select day, sum(cost_usd) as cost_usd, sum(tokens) as total_tokens from billed where day is not null group by day order by day

-- name: rates
select distinct on (lower(model))
    lower(model) as model,
    input_usd_per_mtok as prompt_per_mtok,
    output_usd_per_mtok as completion_per_mtok,
    cache_read_usd_per_mtok as cache_read_per_mtok,
    cache_write_usd_per_mtok as cache_write_per_mtok
from prices
where above_context = 0 and current_date between coalesce(valid_from, current_date) and coalesce(valid_to, current_date)
order by lower(model), tier != 'standard', region != 'global', from_minute
