-- One row: the people, machines and teams to filter by, with repeats.
select
    list("user" order by "user") filter (pushed_at is not null) as users,
    list(machine order by machine) filter (pushed_at is not null) as machines,
    list(team order by team) filter (pushed_at is not null and team is not null) as teams
from machines
