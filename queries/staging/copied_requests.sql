-- One row per request id under which a fork repeats an earlier request that has no id of its own.
with

-- A Codex fork begins with a copy of its parent's token counters, under new times.
counters as (
    select
        request_id,
        source_path,
        line,
        may_be_inherited,
        counter_fingerprint,
        counter_turn_id,
        family,
        (started_at, session_id, requested_at) as creation_order
    from archived.requests
    join staging.families using (session_id)
    where counter_fingerprint is not null
),

compared as (
    select
        *,
        case
            when counter_turn_id is null then min(creation_order) over same_counts
            else least(
                min(creation_order) over (partition by family, counter_fingerprint, counter_turn_id),
                min(creation_order) filter (counter_turn_id is null) over same_counts
            )
        end < creation_order as was_seen
    from counters
    window same_counts as (partition by family, counter_fingerprint)
),

-- The copy ends at the first counter that nobody in the family had before.
inherited as (
    select request_id
    from compared
    where may_be_inherited
    qualify bool_and(was_seen) over (partition by source_path order by line)
),

-- Behind a gateway, a Claude Code fork repeats a reply under its own session's key.
forked as (
    select request_id
    from archived.requests
    join staging.session_facts as facts using (session_id)
    where line_fingerprint is not null
    qualify request_id != first(request_id) over (
        partition by line_fingerprint order by copy_rank, facts.started_at nulls last, session_id
    )
)

select request_id from inherited
union
select request_id from forked
