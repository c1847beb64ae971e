-- One row per sighting of a request or a total in one session. agentsview keeps its two tables of usage disjoint.
with

billed as (
    select
        ordinal,
        m.timestamp as at,
        m.model as model,
        m.token_usage as usage,
        coalesce(m.claude_message_id != '' and m.claude_request_id != '', false) as has_provider_id,
        case
            when m.claude_message_id != '' and m.claude_request_id != '' then 'claude:' || m.claude_message_id
            -- A gateway may give every reply one id, so the prompt's counts tell them apart.
            when m.claude_message_id != '' then :session_id || ':' || m.claude_message_id || ':' || coalesce(m.context_tokens, '')
            when m.source_uuid != '' and m.timestamp != ''
                then substr(:session_id, 1, instr(:session_id, ':')) || m.source_uuid || ':' || m.timestamp
            -- Ordinals change when agentsview's parser does.
            else :session_id || ':agentsview:' || iif(:scope is null, '', :key || ':') || coalesce(m.timestamp, '') || ':'
                || row_number() over (partition by m.timestamp order by ordinal)
        end as request_id,
        iif(m.is_sidechain or :parent_session_id is not null, 2, 0) as copy_rank
    from messages as m
    where session_id = :key and m.token_usage like '{%' and json_valid(m.token_usage) and m.model is not '<synthetic>'
),

-- Advisor calls are billed under their own model, and are not in the reply's counts.
with_advisors as (
    select request_id, ordinal, at, model, usage, usage as reply, has_provider_id, copy_rank
    from billed
    union all
    select
        request_id || ':advisor-' || row_number() over (partition by ordinal order by step.key),
        ordinal, at, json_extract(step.value, '$.model'), step.value, usage, has_provider_id, copy_rank
    from billed, json_each(usage, '$.iterations') as step
    where step.type = 'object' and json_extract(step.value, '$.type') = 'advisor_message'
)

select
    request_id,
    ordinal as line,
    at,
    model,
    json_extract(usage, '$.input_tokens') as input_tokens,
    json_extract(usage, '$.output_tokens') as output_tokens,
    json_extract(usage, '$.cache_read_input_tokens') as cache_read_tokens,
    json_extract(usage, '$.cache_creation_input_tokens') as cache_write_tokens,
    json_extract(usage, '$.cache_creation.ephemeral_1h_input_tokens') as cache_write_1h_tokens,
    null as reasoning_tokens,
    json_extract(usage, '$.server_tool_use.web_search_requests') as web_searches,
    iif(json_extract(usage, '$.speed') = 'fast', 'fast', null) as tier,
    iif(json_extract(reply, '$.inference_geo') = 'us', 'us', null) as region,
    null as reported_cost_usd,
    false as is_aggregate,
    has_provider_id,
    :revision as revision,
    copy_rank
from with_advisors

union all

select
    :session_id || ':agentsview:' || e.source || ':' || coalesce(
        nullif(e.dedup_key, ''), e.model || ':' || row_number() over (partition by e.source, e.model order by e.id)
    ),
    e.message_ordinal,
    e.occurred_at,
    e.model,
    -- Roo Code's figure is copied as it is, and mostly includes the cache.
    iif(
        :session_id like 'roo:%' and e.input_tokens >= e.cache_read_input_tokens + e.cache_creation_input_tokens,
        e.input_tokens - e.cache_read_input_tokens - e.cache_creation_input_tokens,
        e.input_tokens
    ),
    coalesce(nullif(e.output_tokens, 0), e.reasoning_tokens),
    e.cache_read_input_tokens,
    e.cache_creation_input_tokens,
    null,
    e.reasoning_tokens,
    null,
    null,
    null,
    e.cost_microdollars / 1e6,
    e.message_ordinal is null,
    false,
    :revision,
    0
from (select 1) left join usage_events as e on e.session_id = :key
where e.session_id is not null
