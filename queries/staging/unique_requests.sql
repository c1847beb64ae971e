-- One row per billed request. Most were seen once, and only the others need a choice.
with

seen as materialized (
    select
        * replace (coalesce(input_tokens, 0) as input_tokens),
        input_tokens is null as is_input_unknown,
        coalesce(input_tokens, 0) + cache_read_tokens + cache_write_tokens as context_tokens
    from archived.requests
),

-- Of the sources that have usage for a session, the best one wins whole.
winners as (
    select session_id, min(source_rank) as source_rank
    from seen
    where context_tokens + output_tokens > 0 and session_id in (select session_id from seen where source_rank > 0)
    group by session_id
),

-- A request that every source knows by the provider's id merges instead, so that one which the winner lacks counts.
sightings as not materialized (
    select seen.*
    from seen
    left join winners using (session_id)
    where has_provider_id or seen.source_rank <= coalesce(winners.source_rank, seen.source_rank)
),

repeated as (
    select sightings.*, (copy_rank, facts.started_at, session_id, sightings.source_rank, -output_tokens, -line) as originality
    from sightings
    semi join (select request_id from sightings group by request_id having count(*) > 1) using (request_id)
    left join staging.session_facts as facts using (session_id)
),

-- The counts come from the latest revision and then the fullest sighting, the time from the earliest, and the owner is
-- the original session. A running total has the time up to which it holds.
choices as (
    select
        request_id,
        arg_min(
            row_id,
            (source_rank, -reader_version, -revision, case when is_aggregate then -row_id else 0 end, -output_tokens,
                -context_tokens, model is null, originality, -row_id)
        ) as row_id,
        arg_min_null((session_id, branch), originality) as owner,
        arg_min(requested_at, (source_rank, requested_at)) filter (not is_aggregate) as requested_at,
        max(tool_searches) as tool_searches
    from repeated
    group by request_id
)

select
    sightings.* replace (
        coalesce(owner[1], session_id) as session_id,
        case when owner is null then branch else owner[2] end as branch,
        coalesce(choices.requested_at, sightings.requested_at) as requested_at,
        coalesce(tier, 'standard') as tier,
        coalesce(region, 'global') as region,
        least(cache_write_1h_tokens, cache_write_tokens) as cache_write_1h_tokens,
        coalesce(nullif(web_searches, 0), choices.tool_searches, sightings.tool_searches) as web_searches
    ),
    case when is_aggregate then 0 else context_tokens end as band_tokens
from sightings
left join choices using (request_id)
anti join staging.copied_requests using (request_id)
where sightings.row_id = coalesce(choices.row_id, sightings.row_id)
    and context_tokens + output_tokens + sightings.web_searches > 0
