-- One file read by one tool call: by a tool for reading, or by a plain `cat`, `head`, `tail`, `nl` or `sed -n`.
-- Failed calls are left out.
--
-- tool_call_id: The call that read it.
-- session_id: The session that made the call.
-- read_at: When the call was logged.
-- path: The file's path as the call gave it, which may be relative to the session's folder.
with

named as (
    select
        session_id,
        row_id,
        staging.paths_read(name, input) as paths
    from archived.calls
    where regexp_matches(name, '(?i)read|view|open|bash|shell|command|terminal') and json_valid(input)
),

reads as (
    select tool_call_id, session_id, called_at as read_at, unnest(list_distinct(paths)) as path
    from staging.unique_calls
    join named using (session_id, row_id)
    left join staging.call_outcomes as outcomes using (session_id, tool_call_id)
    where outcomes.is_error is not true
)

select * replace (staging.mask(path) as path)
from reads
