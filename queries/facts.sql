-- One thing that an agent remembers: a fact in a memory store, or a list item or paragraph of its instructions.
--
-- store: The store that has it or, for a file of Markdown or of golemcore, the file's path.
-- fact_id: Its id in that store. In Markdown, its line.
-- content: Its text, with secrets masked.
-- category: Its category. In Markdown, `memory`, `rules`, or the name of a file such as CLAUDE.md.
-- tags: Its tags, with commas.
-- entities: The names of the things that it refers to.
-- trust: Its trust score, or golemcore's confidence, from 0 to 1.
-- uses: How often it was retrieved.
-- recalls: How many of those were tracedecay's recall searches.
-- recalled_at: The last of them.
-- helpful: How often it was rated helpful.
-- unhelpful: How often it was rated unhelpful.
-- has_vector: Whether its store has an HRR vector for it.
-- created_at: When it was added.
-- updated_at: When it was last changed or rated.
-- scope: The part of its store in which it holds. In Markdown, the line of its heading.
-- file: The file that has it, unless that is a database.
-- line: Its line in that file.
-- heading: The headings above it, or golemcore's title.
select
    store,
    fact_id,
    shown as content,
    category,
    staging.mask(tags) as tags,
    -- A name is a piece of the text, in which alone a secret may be recognised.
    list_transform(
        coalesce(string_split(facts.entities, chr(31)), []),
        lambda name: case when contains(facts.content, name) and not contains(shown, name) then '[secret]' else name end
    ) as entities,
    trust,
    uses,
    recalls,
    recalled_at,
    helpful,
    unhelpful,
    coalesce(has_vector > 0, false) as has_vector,
    created_at,
    updated_at,
    scope,
    case when line is not null then store end as file,
    line,
    staging.mask(heading) as heading
from (select * replace (staging.mask(entities) as entities), staging.mask(content) as shown from stored.facts) as facts
