-- One row per billed request. Most were seen once, and only the others need a choice.
with

sightings as materialized (
    select *, input_tokens + cache_read_tokens + cache_write_tokens as context_tokens
    from archived.requests
),

repeated as (
    select sightings.*, (copy_rank, facts.started_at, session_id, -output_tokens, -line) as originality
    from sightings
    semi join (select request_id from sightings group by request_id having count(*) > 1) using (request_id)
    left join staging.session_facts as facts using (session_id)
),

-- The counts come from the fullest sighting, the time from the earliest, and the owner is the original session.
choices as (
    select
        request_id,
        arg_min(row_id, (-reader_version, -output_tokens, -context_tokens, model is null, originality, -row_id)) as row_id,
        arg_min_null((session_id, branch), originality) as owner,
        min(requested_at) as requested_at,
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
    )
from sightings
left join choices using (request_id)
anti join staging.copied_requests using (request_id)
where sightings.row_id = coalesce(choices.row_id, sightings.row_id)
    and context_tokens + output_tokens + sightings.web_searches > 0
