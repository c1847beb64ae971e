-- One row per message of the sessions in `working.unlogged` that no logged usage covers, with the texts to count.
with

contents as (
    select
        kept.message_id,
        kept.session_id,
        any_value(version) as version,
        min(kept.kind) as kind,
        min(kept.created_at) as created_at,
        min(kept.line) as line,
        max(model) as model,
        min(kept.kind) = 'reply' and bool_or(kept.request_id is not null or not coalesce(is_unlogged, is_unbilled)) as is_billed,
        list(text) || list(thinking) as texts,
        coalesce(sum(omitted_characters), 0) as omitted
    from archived.parts
    join staging.unique_parts as kept using (session_id, row_id)
    join working.unlogged on unlogged.session_id = kept.session_id
    where kept.kind != 'error'
    group by kept.session_id, kept.message_id
),

tools as (
    select
        kept.message_id,
        list(calls.input) as inputs,
        list(results.output) as outputs,
        coalesce(sum(results.omitted_characters), 0) as omitted
    from staging.unique_calls as kept
    join archived.calls using (session_id, row_id)
    left join staging.call_outcomes as outcomes
        on outcomes.session_id = kept.session_id and outcomes.tool_call_id = kept.tool_call_id
    left join archived.results on results.session_id = kept.session_id and results.row_id = outcomes.output_row_id
    where kept.session_id in (select session_id from working.unlogged) and calls.session_id in (select session_id from working.unlogged)
    group by kept.message_id
),

-- Input was sent if a reply follows it. A billed request sends all that came before it, and so covers that.
placed as (
    select
        *,
        coalesce(bool_or(kind = 'reply') over later and not bool_or(is_billed) over later, false) as was_sent_unlogged,
        first(model ignore nulls) over later as next_model
    from contents
    window later as (partition by session_id order by created_at, line, message_id rows between 1 following and unbounded following)
)

select
    message_id,
    session_id,
    version,
    kind,
    created_at,
    case when kind = 'reply' then model else next_model end as model,
    case when not was_sent_unlogged then [] when kind = 'reply' then coalesce(tools.outputs, []) else texts end as inputs,
    case when kind = 'reply' then texts || coalesce(tools.inputs, []) else [] end as outputs,
    case when not was_sent_unlogged then 0 when kind = 'reply' then coalesce(tools.omitted, 0) else placed.omitted end as omitted_input,
    case when kind = 'reply' then placed.omitted else 0 end as omitted_output
from placed
left join tools using (message_id)
where not is_billed and (kind = 'reply' or was_sent_unlogged)
