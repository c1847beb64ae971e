-- One SQLite store of another tool that was found, or given with `--store`.
--
-- store: Its name. In your own process, `NAME.TABLE` queries any of its tables.
-- kind: The reader that knows it, or `sqlite` for any other file.
-- path: Its file.
-- version: The version marker of its schema, if it has one.
-- size_bytes: The size of its main file.
-- row_counts: The number of rows in each table.
-- skipped: The tables that are never read, each with the reason.
-- note: What else there is to know about it.
-- error: Why it cannot be read.
select *
from stored.stores
