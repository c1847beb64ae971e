-- One star, label or pinned message of yours.
--
-- session_id: The session.
-- kind: `star`, `label` or `pin`.
-- value: The label, or the id of the pinned message. Empty for a star.
select *
from given.marks
