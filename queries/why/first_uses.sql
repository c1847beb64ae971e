-- One row per agent version and per model, with the day of its first use in the whole history.
select min(started_at at time zone {zone})::date as day, 'version' as kind, agent || ' ' || agent_version as name
from sessions
where agent_version is not null and started_at is not null
group by name
union all
select min(started_at at time zone {zone})::date, 'model', model
from spend
where model is not null and started_at is not null
group by model
union all
select distinct (changed_at at time zone {zone})::date, 'instructions', path
from instruction_revisions
where not is_first_sight
order by day, kind, name
