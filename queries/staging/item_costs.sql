-- One row per thing that entered a context, with its share of the measured growth and what that cost over its life.
with

arrived as materialized (
    -- Four bytes are taken for a token. That only divides a growth which was measured.
    select *, kind = 'reply' and name = 'reply' as is_reply, size // 4 + 1 as guess
    from staging.arrivals
),

-- A fork or a resumed session opens with messages that are not its own.
heirs as (
    select session_id from staging.copies
    union
    select session_id from staging.session_facts where forked_from_session_id is not null
),

gathered as (
    select
        steps.session_id,
        step,
        epoch,
        growth,
        token_cost,
        requests,
        requested_at,
        starts_epoch,
        follows_summary,
        coalesce(input_guess, 0) as input_guess,
        coalesce(reply_guess, 0) as reply_guess,
        -- A reply is no larger than its logged output.
        case when reply_guess > 0 and not starts_epoch then coalesce(lag(reply_tokens) over in_order, reply_guess) else 0 end
            as reply_size,
        first(
            case when input_guess > 0 and steps.session_id not in (from heirs) then greatest(growth - input_guess, 0) else 0 end
        ) over in_order as opening
    from staging.context_steps as steps
    left join (
        select session_id, step, sum(guess) filter (not is_reply) as input_guess, sum(guess) filter (is_reply) as reply_guess
        from arrived
        group by all
    ) using (session_id, step)
    window in_order as (partition by steps.session_id order by step)
),

divided as materialized (
    select
        *,
        if(starts_epoch, least(opening, growth), 0) as prefix_tokens,
        least(reply_size, coalesce(growth * reply_size / nullif(reply_size + input_guess, 0), 0)) as reply_tokens,
        case
            when input_guess = 0 then 0
            when starts_epoch and not coalesce(follows_summary, false) then least(input_guess, growth - prefix_tokens)
            else growth - prefix_tokens - reply_tokens
        end as input_tokens
    from gathered
),

items as (
    select
        session_id, step, epoch, requests, requested_at, token_cost, message_id, tool_call_id, child_session_id, kind, name,
        target_kind, target, digest,
        guess * if(is_reply, reply_tokens / reply_guess, input_tokens / input_guess) as tokens
    from arrived
    join divided using (session_id, step)

    union all by name

    select session_id, step, epoch, requests, requested_at, token_cost, 'prefix' as kind, 'prefix' as name, prefix_tokens as tokens
    from divided
    where prefix_tokens > 0

    union all by name

    select
        session_id, step, epoch, requests, requested_at, token_cost, 'unattributed' as kind,
        case when step = 1 then 'inherited context' when starts_epoch then 'kept through compaction' else 'unlogged growth' end as name,
        growth - prefix_tokens - reply_tokens - input_tokens as tokens
    from divided
    where tokens > 1e-6
),

-- In whole pico-dollars, so that no sum depends on the order of its additions.
summed as (
    select
        *,
        cast(tokens * token_cost * 1e6 as hugeint) as cost,
        sum(cost) over (partition by session_id order by step, kind, message_id, tool_call_id rows unbounded preceding) as so_far
    from items
)

-- Rounding the running sum loses no micro-dollar.
select
    * exclude (token_cost, cost, so_far) replace (cast(round(tokens) as bigint) as tokens),
    cast((so_far + 500000) // 1000000 - (so_far - cost + 500000) // 1000000 as bigint) as microdollars
from summed
