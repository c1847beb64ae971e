-- One row per session that has a line or a message of the given sessions.
with own as materialized (select part_id, message_id from archived.parts where session_id in {sessions})

select distinct session_id
from archived.parts
where part_id in (select part_id from own) or message_id in (select message_id from own)
