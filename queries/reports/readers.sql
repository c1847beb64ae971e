-- One row per reader: how much of its files was read.
select
    reader,
    count(*) as files,
    count(*) filter (not is_present) as deleted_files,
    cast(sum(bad_lines) as bigint) as bad_lines,
    cast(sum(unknown_records) as bigint) as unknown_records
from sources
group by reader
order by reader
