-- One row per session of a machine that shares a `{key}` of `working.suspects` with another, and the first of those machines.
select distinct origin, session_id, min(origin) over alike as partner
from pushed.{table}
where {key} in (select {key} from working.suspects)
window alike as (partition by {key})
qualify max(origin) over alike != partner
