-- One row per session and tool call that has ended, without its output. An event knows better than the output's header.
select
    session_id,
    tool_call_id,
    max(row_id) filter (not is_event) as output_row_id,
    coalesce(min(finished_at) filter (not is_event), min(finished_at)) as finished_at,
    coalesce(bool_or(is_error) filter (is_event), bool_or(is_error)) as is_error,
    coalesce(max(exit_code) filter (is_event), max(exit_code)) as exit_code,
    min(child_session_id) as child_session_id
from archived.results
anti join staging.outranked_text using (session_id, source_rank)
group by session_id, tool_call_id
