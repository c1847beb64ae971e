-- One named thing that the facts of a memory store refer to.
--
-- store: The store that has it.
-- entity_id: Its id in that store.
-- name: Its name, with secrets masked.
-- facts: How many facts are linked to it.
-- type: What its store takes it for.
with

-- A name is a piece of a fact's text, in which alone a secret may be recognised.
secrets as (
    select store, content, staging.mask(content) as shown
    from stored.facts
    where entities is not null and shown != content
)

select entities.* replace (
    case
        when exists (
            select 1 from secrets
            where secrets.store = entities.store and contains(content, name) and not contains(shown, name)
        ) then '[secret]'
        else staging.mask(name)
    end as name
)
from stored.entities
