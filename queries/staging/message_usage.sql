-- One row per measured message, in the columns of a request. One with no time at all is priced at the latest rates.
select
    sizes.* replace (coalesce(created_at, facts.started_at) as created_at),
    root_session_id,
    agent,
    account,
    project,
    branch,
    coalesce(sizes.created_at, facts.started_at, timestamptz '9000-01-01 00:00:00+00') as requested_at,
    'standard' as tier,
    'global' as region,
    0 as cache_read_tokens,
    0 as cache_write_tokens,
    0 as cache_write_1h_tokens,
    0 as web_searches,
    0 as band_tokens
from given.message_sizes as sizes
left join staging.session_facts as facts using (session_id)
where input_tokens + output_tokens > 0
