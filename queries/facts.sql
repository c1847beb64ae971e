-- One fact in a memory store of tracedecay or Hermes. A deleted or quarantined one is left out.
--
-- store: The store that has it.
-- fact_id: Its id in that store.
-- content: Its text, with secrets masked.
-- category: Its category.
-- tags: Its tags, with commas.
-- trust: Its trust score, from 0 to 1.
-- created_at: When it was added.
-- updated_at: When it was last changed or rated.
select * replace (staging.mask(content) as content, staging.mask(tags) as tags)
from stored.facts
