-- One row of `spend`, with its rates in pico-dollars a token, and what else only our own reports need.
select
    summed.started_at,
    session_id,
    root_session_id,
    agent,
    account,
    project,
    summed.* exclude (started_at, session_id)
from staging.session_spend as summed
left join staging.session_facts using (session_id)
