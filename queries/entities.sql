-- One named thing that the facts of a memory store refer to.
--
-- store: The store that has it.
-- entity_id: Its id in that store.
-- name: Its name, with secrets masked.
-- facts: How many facts are linked to it.
select * replace (staging.mask(name) as name)
from stored.entities
