-- One row per session that has an ancestor or a descendant, with the oldest ancestor, whose file may be missing.
with recursive

lineage as (
    select session_id, ancestor_session_id as family, 1 as depth
    from staging.session_facts
    where ancestor_session_id is not null
    union all
    select lineage.session_id, facts.ancestor_session_id, lineage.depth + 1
    from lineage
    join staging.session_facts as facts on facts.session_id = lineage.family
    where facts.ancestor_session_id != facts.session_id and lineage.depth < 64
),

descendants as (
    select session_id, arg_max(family, depth) as family
    from lineage
    group by session_id
)

select session_id, family, started_at
from (select session_id, family from descendants union select family, family from descendants)
join staging.session_facts using (session_id)
