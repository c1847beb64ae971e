-- One row per image in a stretch of one session.
select message_id, name, media_type, content
from images
semi join (from timeline where session_id = {session} and ordinal between {first} and {last}) using (session_id, message_id)
order by image_id
