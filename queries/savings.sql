-- One call of a tracedecay tool, with the tokens that tracedecay reckons it saved. That is an upper bound.
--
-- store: The store whose ledger has it.
-- called_at: When the tool was called.
-- project: The name of the project's folder, or its path if two projects share a name.
-- project_path: The project's folder.
-- tool: The tool's name.
-- before_tokens: A quarter of the bytes of every file that the answer refers to.
-- after_tokens: A quarter of the characters of the answer.
-- saved_tokens: The first less the second, or 0 if the answer was the longer.
-- saved_usd: Those tokens at Claude Sonnet's input price, as tracedecay values them.
with

projects as (
    select
        project_path,
        coalesce(nullif(regexp_extract(project_path, '([^/\\]+)[/\\]?$', 1), ''), project_path) as name,
        case when count(*) over (partition by name) = 1 then name else project_path end as project
    from (select distinct project_path from stored.savings)
)

select
    store,
    called_at,
    project,
    project_path,
    tool,
    before_tokens,
    after_tokens,
    greatest(before_tokens - after_tokens, 0) as saved_tokens,
    try_cast(cast(saved_tokens as decimal(24, 0)) * (
        select max(input_usd_per_mtok) from given.savings_prices where above_context = 0 and valid_to is null
    ) * 0.000001 as decimal(18, 6)) as saved_usd
from stored.savings
left join projects using (project_path)
