-- One place in a transcript that holds what looks like a secret. The secret itself is in no column.
--
-- secret_number: The same for each place that holds the same secret.
-- kind: Such as `GitHub token` or `password in a URL`.
-- session_id: The session.
-- message_id: The message.
-- role: Where in it, as in a search: `user`, `assistant`, `thinking`, `tool_input`, `tool_result`, `summary` or `system`.
-- tool: The tool, for its input or result.
-- created_at: When it was logged.
with

flagged as materialized (
    select documents.*, text
    from staging.texts
    join (select * from staging.documents where masked is not null) as documents on row_id = key // 4 and field = key % 4
),

-- A key that is assigned to a variable is of two kinds, and takes the more exact one.
found as (
    select key, session_id, message_id, role, tool, created_at, one.secret, arg_min(one.kind, one.rank) as kind
    from (select *, unnest(staging.secrets_in(text)) as one from flagged)
    -- An example in a README is masked like any other, but is nothing to rotate.
    where not regexp_matches(one.secret, '(?i)\.\.\.$|…|xxxxx|^(your|my)[-_]|[-_]here$|^<.*>$')
    group by all
),

dated as (
    select *, min(created_at) over same as first_at, min(key) over same as first_key
    from found
    window same as (partition by secret)
)

select dense_rank() over (order by first_at, first_key, hash(secret)) as secret_number, kind, session_id, message_id, role, tool,
    created_at
from dated
