-- One row per node of the code graph. The store counts lines from 0.
select id as symbol_id, kind, name, qualified_name, file_path as path, n.start_line + 1 as start_line,
    n.end_line + 1 as end_line, n.signature as signature, n.parent_id as parent_id, n.docstring as doc
from nodes as n
