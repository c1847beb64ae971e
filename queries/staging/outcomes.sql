-- One row per session that has messages: how it seems to have ended. It changes as time passes, so it is not cached.
with

judged as (
    select
        *,
        coalesce(last_at > now() - interval 10 minutes, false) as is_recent,
        case
            when is_automated then 'unknown low'
            when ending.is_error then if(is_recent, 'unknown low', 'errored medium')
            when turns = 2 and ending.is_reply then 'completed medium'
            when turns < 3 or is_recent then 'unknown low'
            when not ending.is_reply then if(turns >= 10, 'abandoned high', 'abandoned medium')
            when final_failure_streak >= 3 then 'errored medium'
            when ending.is_reply then if(ending.gives_up, 'completed low', 'completed medium')
            else 'unknown low'
        end as verdict
    from staging.session_counts
)

select * exclude (verdict), split_part(verdict, ' ', 1) as outcome, split_part(verdict, ' ', 2) as confidence
from judged
