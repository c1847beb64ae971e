-- One bank of a memory store: the bundle of the vectors of a category's facts.
--
-- store: The store that has it.
-- name: Its name.
-- category: The category. Null for tracedecay's bank of all facts.
-- facts: How many facts it had when it was built.
-- is_dirty: Whether tracedecay has marked it to be built again.
-- updated_at: When it was built.
select * replace (coalesce(is_dirty > 0, false) as is_dirty)
from stored.memory_banks
