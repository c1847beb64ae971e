-- One row per damaged line, and per file that could not be read.
select path, problem.line, problem.cause
from (select path, unnest(problems) as problem from sources)
union all
select path, null, error
from sources
where error is not null
order by path, line
