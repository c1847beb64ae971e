-- A team's tables, where they are more than the rows of `once`. What was not sent is null.

-- name: staging_session_facts
select
    *,
    null::text as ancestor_session_id,
    null::text as project_path,
    null::text as cwd,
    null::text as first_file,
    source as reader,
    false as is_guess
from once.sessions

-- name: staging_rated_spend
select * from once.spend

-- name: staging_session_spend
select * from once.spend

-- name: staging_priced_requests
select
    * replace (coalesce(input_tokens, 0) as input_tokens),
    cast(cost_usd * 1000000 as bigint) as cost_microdollars,
    coalesce(context_tokens, 0) as band_tokens
from once.requests

-- name: staging_request_steps
select steps.*, model, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, read_rate, write_rate, write_1h_rate
from once.context_steps as steps
join once.requests using (request_id)

-- name: given_message_sizes
select * from once.message_tokens

-- name: staging_shared_totals
-- A contested session has the requests that it has won, from whichever machine.
select session_id, cast(coalesce(sum(requests), 0) as bigint) as requests, cast(sum(cost_usd) as decimal(18, 6)) as cost_usd
from (select distinct session_id from pushed.standings)
left join pushed.contested_spend using (session_id)
group by session_id

-- name: sessions
select
    own.* replace (
        coalesce(shared.requests, own.requests) as requests,
        if(shared.requests is null, own.cost_usd, shared.cost_usd) as cost_usd
    ),
    title
from once.sessions as own
left join staging.shared_totals as shared using (session_id)
left join staging.session_titles using (session_id)

-- name: session_health
with

own as (
    select health.* replace (if(shared.requests is null, health.cost_usd, shared.cost_usd) as cost_usd), title
    from once.session_health as health
    left join staging.shared_totals as shared using (session_id)
    left join staging.session_titles using (session_id)
)

select * replace (
    cast(if(parent_session_id is null, sum(cost_usd) over family, cost_usd) as decimal(18, 6)) as total_cost_usd,
    cast(if(parent_session_id is null, sum(wasted_usd) over family, wasted_usd) as decimal(18, 6)) as total_wasted_usd
)
from own
window family as (partition by root_session_id)

-- name: cost_attribution
-- No machine has worked out the parts of a session whose requests lie on several.
with

split as (
    select session_id, shared.cost_usd
    from staging.shared_totals as shared
    join once.sessions as own using (session_id)
    where shared.cost_usd is distinct from own.cost_usd
)

select * from once.cost_attribution anti join split using (session_id)
union all by name
select origin, "user", machine, team, session_id, root_session_id, agent, project, ended_at as last_at,
    'unattributed' as kind, 'shared between machines' as name, split.cost_usd
from once.sessions
join split using (session_id)
where split.cost_usd is not null

-- name: call_signals
select *, []::text[] as paths from once.call_signals

-- name: requests
select *, null::bigint as source_line from once.requests

-- name: given_prices
-- Each machine prices its own requests. These are the rates that they used, from the first day of use to the last.
select
    model,
    tier,
    rates.region,
    model as priced_as,
    cast(min(started_at) at time zone 'UTC' as date) as valid_from,
    cast(max(started_at) at time zone 'UTC' as date) as valid_to,
    0::bigint as from_minute,
    1440::bigint as to_minute,
    greatest(rates.above_context, 0) as above_context,
    null::bigint as up_to_context,
    cast(rates.input * 0.000001 as decimal(18, 6)) as input_usd_per_mtok,
    cast(rates.output * 0.000001 as decimal(18, 6)) as output_usd_per_mtok,
    cast(rates.read * 0.000001 as decimal(18, 6)) as cache_read_usd_per_mtok,
    cast(rates.write * 0.000001 as decimal(18, 6)) as cache_write_usd_per_mtok,
    cast(rates.write_1h * 0.000001 as decimal(18, 6)) as cache_write_1h_usd_per_mtok,
    cast(rates.search // 1000000 * 0.000001 as decimal(18, 6)) as web_search_usd,
    price_source as source
from once.spend
where price_source is not null
group by model, tier, rates, price_source

-- name: prices
select * from given.prices
