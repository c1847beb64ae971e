-- One row per account and window of Codex's rate limits: the last reading, and the highest.
select
    account,
    arg_max(plan, logged_at) as plan,
    window_minutes / 60 as window_hours,
    max(logged_at) as logged_at,
    arg_max(used_share, logged_at) as used_share,
    arg_max(resets_at, logged_at) as resets_at,
    max(used_share) as peak_share
from rate_limits
group by account, window_minutes
order by account, window_minutes
