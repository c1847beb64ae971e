-- One image in a message of an imported chat.
--
-- image_id: Its id.
-- session_id: The conversation.
-- message_id: The message that shows it.
-- name: Its file's name.
-- media_type: Such as `image/png`.
-- size_bytes: Its size. Null if the export names it and does not hold it.
-- content: Its bytes.
with

latest as (
    select max(row_id) filter (content is not null) as whole_row_id, max(row_id) as last_row_id
    from archived.images
    group by image_id
)

select image_id, session_id, message_id, staging.mask(name) as name, media_type, octet_length(content) as size_bytes, content
from archived.images
join staging.unique_parts using (session_id, part_id)
where images.row_id in (select coalesce(whole_row_id, last_row_id) from latest)
