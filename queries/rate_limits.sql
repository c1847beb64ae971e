-- One reading of how much of a plan's limit was used, as Codex logged it when it changed.
--
-- session_id: The session.
-- account: The account that its folder has in config.toml, or `default`.
-- plan: The plan's name.
-- window_minutes: The length of the window that the limit is for.
-- logged_at: When it was logged.
-- used_share: How much was used, from 0 to 1.
-- resets_at: When the window ends.
select distinct
    session_id, account, text as plan, try_cast(name as bigint) as window_minutes, logged_at, percent / 100 as used_share,
    ends_at as resets_at
from archived.notices
left join staging.session_facts using (session_id)
where kind = 'rate_limit'
