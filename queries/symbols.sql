-- One function, type, file or other symbol in a code graph of tracedecay.
--
-- store: The store that has it.
-- symbol_id: Its id in that store, which changes when its code moves.
-- kind: Such as `function` or `class`.
-- name: Its name.
-- qualified_name: Its name with those that enclose it.
-- path: Its file.
-- start_line: Its first line, from 1.
-- end_line: Its last line.
-- signature: Its declaration, with secrets masked.
select * replace (staging.mask(signature) as signature)
from stored.symbols
