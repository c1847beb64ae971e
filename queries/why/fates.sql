-- One row per line of usage in the sources, with what became of it. `working.lines` has those that were read again.
with

sightings as (
    select
        source_path as file,
        seen.line,
        request_id,
        case
            when counted.row_id = seen.row_id then
                case when cost_microdollars is null then 'unpriced' when counted.is_output_partial then 'placeholder' else 'counted' end
            when counted.row_id is not null then if(counted_file = source_path, 'repeat', 'copy')
            when coalesce(seen.input_tokens, 0) + seen.output_tokens + seen.cache_read_tokens + seen.cache_write_tokens = 0
                then 'empty'
            when request_id in (from staging.copied_requests) then 'inherited'
            else 'outranked'
        end as fate,
        if(counted.row_id != seen.row_id, counted_file || ':' || counted.line, null) as counted_at,
        if(counted.row_id = seen.row_id, coalesce(counted.request_count, 1), 0) as requests,
        if(counted.row_id = seen.row_id, cost_microdollars, null) as microdollars
    from archived.requests as seen
    left join (select * rename (source_path as counted_file) from staging.priced_requests) as counted using (request_id)
    -- A line that was read twice, as its file grew or was rewritten, is one line.
    qualify row_number() over (partition by file, seen.line, request_id order by requests desc) = 1
),

-- The reader has folded these into another line of their file, or has passed them over.
folded as (
    select
        file,
        raw.line,
        case
            when sighted.line is not null then 'repeat'
            when is_empty then 'empty'
            when raw.line > (select max(lines) from given.sources where path = file) then 'unread'
            when {has_forgotten} and not exists (from staging.session_facts where first_file = file and session_id not in (from given.forgotten))
                then 'forgotten'
            else 'unexplained'
        end as fate,
        request_id,
        coalesce(counted_at, file || ':' || sighted.line) as counted_at
    from (from working.lines anti join sightings using (file, line)) as raw
    left join (
        select file, key, min(line) as line, arg_min_null(request_id, line) as request_id, arg_min_null(counted_at, line) as counted_at
        from working.lines
        join sightings using (file, line)
        group by file, key
    ) as sighted using (file, key)
)

from sightings
union all by name
from folded
