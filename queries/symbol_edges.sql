-- One call or other use of a symbol by another. Each call site is a row.
--
-- store: The store that has it.
-- source_id: The symbol that uses.
-- target_id: The symbol that is used.
-- kind: Such as `calls` or `implements`.
-- line: The line of the use, from 1.
select *
from stored.symbol_edges
