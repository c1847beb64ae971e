-- One row per message, without its text: its size, its calls, and the context and cost of the requests behind it.
with

contents as (
    select
        kept.session_id,
        kept.message_id,
        -- Sorting each list is quicker than an aggregate with an order.
        list_transform(list_sort(list((kept.line, kept.part_id, row_id))), lambda part: part[3]) as row_ids,
        max(model) as model,
        sum(characters) as characters,
        bool_or(is_api_error) as is_api_error,
        bool_or(is_interruption) as is_interruption,
        bool_or(gives_up) as gives_up
    from (
        select
            row_id,
            model,
            coalesce(length(text), omitted_characters, 0) + coalesce(length(thinking), 0) as characters,
            regexp_matches(text, '^\s*(\[Request interrupted by user|<turn_aborted>)') as is_interruption,
            regexp_matches(text, '(?i)^\s*api error:') as is_api_error,
            regexp_matches(text, '(?i)i(''m| am) unable to|i (can''t|cannot) proceed|i don''t have access') as gives_up
        from archived.parts
    )
    join staging.unique_parts as kept using (row_id)
    group by kept.session_id, kept.message_id
),

whole as materialized (
    select *
    from staging.message_order
    join contents using (session_id, message_id)
),

billed as (
    select
        session_id,
        ordinal,
        arg_min(nullif(context_tokens, 0), (not is_linked, requested_at)) as context_tokens,
        sum(cost_microdollars) as cost_microdollars
    from staging.placed_requests
    where not is_aggregate
    group by all
),

called as (
    select session_id, ordinal, count(*) as calls, count(*) filter (is_failed) as failed_calls
    from staging.call_facts
    group by session_id, ordinal
)

select
    whole.* exclude (request_id) replace (cast(characters as bigint) as characters),
    coalesce(calls, 0) as calls,
    coalesce(failed_calls, 0) as failed_calls,
    context_tokens,
    cast(cost_microdollars as bigint) as cost_microdollars,
    epoch(created_at - lag(created_at) over in_order) as gap_seconds,
    kind = 'reply' and lag(kind) over in_order not in ('reply', 'summary', 'result', 'error') as follows_input
from whole
left join billed using (session_id, ordinal)
left join called using (session_id, ordinal)
window in_order as (partition by session_id order by ordinal)
