-- One row per message that meets a condition, with a digest of who wrote it, its text, and its calls with their results.
-- Stored entries hold these digests, so what goes into one must not change.
with

wanted as materialized (
    select session_id, message_id, ordinal, role, kind, row_ids
    from staging.message_facts
    where session_id in {sessions} and ({is_all} or message_id in {messages})
),

lines as materialized (select message_id, unnest(row_ids) as row_id, generate_subscripts(row_ids, 1) as place from wanted),

contents as (
    select message_id, string_agg(text, chr(10) || chr(10) order by place) as text, list(part_id) as part_ids
    from lines
    join (select row_id, part_id, text from archived.parts where session_id in {sessions}) using (row_id)
    group by message_id
),

called as (
    select
        message_id,
        list([name, input, output] order by number) as calls,
        list(tool_call_id) as call_ids,
        string_agg(concat_ws(chr(10), staging.readable(2, input), output), chr(10) order by number) as call_text
    from (select message_id, tool_call_id, number, name, row_id, output_row_id from staging.call_facts semi join wanted using (message_id))
    left join (select row_id, input from archived.calls where session_id in {sessions}) using (row_id)
    left join (select row_id as output_row_id, output from archived.results where session_id in {sessions}) using (output_row_id)
    group by message_id
)

select
    session_id,
    message_id,
    ordinal,
    kind,
    sha256(to_json({'role': role, 'text': text, 'calls': calls})) as digest,
    list_concat(part_ids, call_ids) as own_ids,
    list_transform([text, call_text], lambda part: case when {with_text} then coalesce(staging.masked(part), '') else '' end) as texts
from wanted
left join contents using (message_id)
left join called using (message_id)
order by session_id, ordinal
