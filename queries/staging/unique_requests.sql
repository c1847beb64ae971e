-- One row per billed request. Most were seen once, and only the others need a choice.
with

repeated_ids as materialized (
    select request_id
    from archived.requests
    group by request_id
    having count(*) > 1
),

-- The counts come from the fullest sighting, the time from the earliest, and the owner is the original session.
chosen as (
    select
        requests.* replace (
            first(session_id) over by_originality as session_id,
            first(requests.branch) over by_originality as branch,
            min(requested_at) over (partition by request_id) as requested_at,
            max(tool_searches) over (partition by request_id) as tool_searches
        )
    from archived.requests
    semi join repeated_ids using (request_id)
    left join staging.session_facts as facts using (session_id)
    window by_originality as (
        partition by request_id
        order by copy_rank, facts.started_at nulls last, session_id, output_tokens desc, line desc
    )
    qualify row_number() over (
        partition by request_id
        order by
            reader_version desc, output_tokens desc, copy_rank, facts.started_at nulls last, session_id,
            line desc, row_id desc
    ) = 1
),

every_request as (
    select * from archived.requests anti join repeated_ids using (request_id)
    union all
    select * from chosen
)

select
    * replace (
        coalesce(tier, 'standard') as tier,
        coalesce(region, 'global') as region,
        case when web_searches > 0 then web_searches else tool_searches end as web_searches
    ),
    input_tokens + cache_read_tokens + cache_write_tokens as context_tokens
from every_request
anti join staging.copied_requests using (request_id)
where input_tokens + output_tokens + cache_read_tokens + cache_write_tokens + web_searches > 0
