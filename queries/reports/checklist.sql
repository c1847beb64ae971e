-- One row: how many sources there are, how many still have text to archive, and how many have a problem.
select count(*), count(*) filter (is_present and not has_text), count(*) filter (error is not null or bad_lines > 0)
from sources
