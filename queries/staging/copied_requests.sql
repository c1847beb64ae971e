-- One row per request id under which a fork repeats an earlier request that has no id of its own.
with

-- A Codex fork begins with a copy of its parent's token counters, under new times.
counters as (
    select
        request_id,
        family,
        counter_fingerprint,
        min(counter_turn_id) as turn_id,
        bool_or(may_be_inherited) as may_be_inherited,
        row_number() over (order by min(started_at), min(session_id), min(requested_at), min(line)) as creation_order,
        regexp_extract(request_id, '(.*):[^:]*:[^:]*$', 1) as rollout
    from archived.requests
    join staging.families using (session_id)
    where counter_fingerprint is not null
    group by request_id, family, counter_fingerprint
),

-- How an earlier thread of the family had the same counts, if one did.
matched as (
    select
        *,
        case
            when min(creation_order) over same_counts = creation_order then null
            when turn_id is not null and min(creation_order) over same_turn < creation_order then 'same turn'
            when turn_id is null or min(creation_order) filter (turn_id is null) over same_counts < creation_order
                then 'unknown turn'
            else 'other turn'
        end as likeness
    from counters
    window
        same_counts as (partition by family, counter_fingerprint),
        same_turn as (partition by family, counter_fingerprint, turn_id)
),

-- Siblings can have equal counts once by chance, but not in the same turn, and not twice running.
inherited as (
    select request_id
    from matched
    where may_be_inherited
    window in_order as (partition by rollout order by creation_order)
    qualify case likeness
        when 'same turn' then true
        when 'unknown turn' then coalesce(lag(likeness, 1, 'start') over in_order, lead(likeness) over in_order) is not null
        when 'other turn' then 'other turn' in (lag(likeness) over in_order, lead(likeness) over in_order)
    end
),

-- An OpenCode fork repeats a reply under a new id, and so does a Claude Code fork behind a gateway.
forked as (
    select request_id
    from archived.requests
    join staging.session_facts as facts using (session_id)
    where line_fingerprint is not null
    qualify request_id != first_value(request_id) over (
        partition by line_fingerprint order by copy_rank, facts.started_at nulls last, session_id, request_id
    )
)

select request_id from inherited
union
select request_id from forked
