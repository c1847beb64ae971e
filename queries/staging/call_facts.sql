-- One row per tool call, without its text: its place in its session, its kind, and whether it failed or repeats.
with

described as materialized (
    select
        row_id,
        name,
        line,
        hash(name, input) as signature,
        staging.category(name) as category,
        case when category in ('Edit', 'Write') and json_valid(input) then coalesce(
            input ->> 'file_path', input ->> 'filePath', input ->> 'path', input ->> 'notebook_path', input ->> 'target_file'
        ) end as path,
        case when category = 'Bash' and json_valid(input)
            then staging.command_in(input)
        end as command
    from archived.calls
),

-- Some agents set no flag, and a command in a pipe may fail with a status of 0.
alarming as materialized (
    select
        results.row_id as output_row_id,
        case
            when category != 'Bash' then contains(output, 'FAILED')
            else regexp_matches(
                output,
                'command not found|Permission denied|Traceback \(most recent call last\)|goroutine \d|(?m:^  at .*\n  at .*\n  at )'
            ) or (regexp_matches(output, 'exit (status|code) [1-9]') and regexp_matches(output, 'No such file|fatal:|panic:'))
        end as looks_failed
    from archived.results
    join (
        select output_row_id, category
        from staging.unique_calls
        join described using (row_id)
        join staging.call_outcomes using (session_id, tool_call_id)
        where category in ('Bash', 'Edit', 'Write') and is_error is not true and exit_code is null
    ) on output_row_id = results.row_id
),

patched as (
    select tool_call_id, list(distinct path order by path) as paths
    from archived.edits
    group by tool_call_id
),

numbered as (
    select
        tool_call_id,
        session_id,
        row_id,
        output_row_id,
        message_id,
        ordinal,
        row_number() over (partition by session_id order by ordinal, line, row_id) as number,
        name,
        category,
        called_at,
        finished_at,
        child_session_id,
        coalesce(is_error or looks_failed, false) as is_failed,
        coalesce(paths, case when path is not null then [path] else [] end) as paths,
        signature,
        case when category = 'Bash' then regexp_extract(command, '\S+') else name end as class,
        category in ('Read', 'Grep', 'Glob') or regexp_matches(
            coalesce(command, ''), '^\s*(rg|grep|git|ls|find|cat|sed|awk|go|npm|pnpm|yarn|pytest|cargo|make)\b| test| lint'
        ) as looks_at_code
    from staging.unique_calls
    join described using (row_id)
    join staging.message_order using (session_id, message_id)
    left join staging.call_outcomes using (session_id, tool_call_id)
    left join alarming using (output_row_id)
    left join patched using (tool_call_id)
),

-- Within a run of like calls, this difference stays the same.
in_runs as (
    select
        *,
        number - row_number() over (partition by session_id, signature order by number) as same_run,
        number - row_number() over (partition by session_id, is_failed order by number) as failed_run,
        count(*) filter (is_failed) over recent as recent_failures,
        list(hash(class)) over recent as recent_classes,
        count(*) over (partition by session_id order by number rows between unbounded preceding and unbounded following) as calls
    from numbered
    window recent as (partition by session_id order by number rows 11 preceding)
)

select
    * exclude (signature, class, same_run, failed_run, recent_failures, recent_classes, calls),
    count(*) over same >= 3 and number > min(number) over same as is_retry,
    case when is_failed then number - min(number) over (partition by session_id, is_failed, failed_run) + 1 else 0 end as streak,
    calls >= 12 and (
        (number - min(number) over same >= 4 and count(*) filter (is_failed) over (same order by number rows 4 preceding) >= 3)
        or case when number >= 12 and recent_failures >= 3
            then recent_failures >= 6 or list_max(map_values(list_histogram(recent_classes))) >= 10
            else false
        end
    ) as is_in_loop
from in_runs
window same as (partition by session_id, signature, same_run)
