-- One row per sighting of a message of the sessions in `working.unlogged`, in whichever session.
select *
from ({parts})
where message_id in (select message_id from ({parts}) semi join working.unlogged using (session_id))
