-- One row per sign, in a prompt, that a session was badly started or got stuck.
with

typed as (
    select session_id, message_id, ordinal, created_at, text
    from staging.message_order
    join (
        select kept.session_id, kept.message_id, string_agg(text, chr(10) order by kept.line) as text
        from archived.parts
        join staging.unique_parts as kept using (row_id)
        where parts.kind in ('prompt', 'delegation')
        group by all
    ) using (session_id, message_id)
),

-- This is a step of its own, as DuckDB would work out an alias anew wherever it is used.
flattened as materialized (
    select *, trim(regexp_replace(lower(regexp_replace(text, '(?s)```.*?```', ' ', 'g')), '\s+', ' ', 'g')) as plain
    from typed
),

prompts as materialized (
    select
        *,
        regexp_extract_all(plain, '[\pL\pN_-]{3,}') as tokens,
        regexp_matches(
            plain, '[\w.-]/[\w.-]|\w\.(go|py|tsx?|jsx?|rs|java|kt|rb|exs?|c|h|cpp|cs|swift|php|sh|sql|md|json|ya?ml|toml|css|html)\b'
        ) as names_file,
        row_number() over (partition by session_id order by ordinal) as number
    from flattened
    where plain not in (
        'yes', 'y', 'no', 'n', 'ok', 'okay', 'continue', 'go ahead', 'proceed', 'do it', 'done', 'thanks', 'thank you',
        'please continue', 'keep going'
    )
),

code_tasks as (
    select
        session_id,
        arg_min(message_id, number) as message_id,
        arg_min(
            not names_file
            and not list_has_any(tokens, string_split(
                'must never only preserve keep avoid require requires constraint constraints acceptance criteria success '
                || 'expected output format verify validation test tests', ' '
            ))
            and not regexp_matches(text, '(?m)^\s*([-*]|\d+[.)])\s|\n#')
            and not regexp_matches(plain, 'requirements|steps|plan|scope'),
            number
        ) as unstructured_start,
        not bool_or(regexp_matches(plain, 'success|acceptance|expected|done when|should result|output|criteria'))
            as missing_success_criteria,
        not bool_or(regexp_matches(plain, 'test|verif(y|ication)|validat(e|ion)|check|reproduce|proof|run')) as missing_verification,
        not bool_or(names_file) and session_id not in (select session_id from staging.call_facts where looks_at_code)
            as no_code_context
    from prompts
    group by session_id
    having bool_or(
        regexp_matches(plain, 'failing test|stack trace|build error|compile error') or (
            list_has_any(tokens, string_split(
                'implement fix debug refactor update change add remove create write test lint compile build wire', ' '
            ))
            and (names_file or list_has_any(tokens, string_split(
                'code codebase repo repository app backend frontend api endpoint component function class module package '
                || 'schema migration test tests bug error', ' '
            )))
        )
    )
),

comparable as (
    select session_id, message_id, number, hash(plain) as digest, list_transform(tokens, lambda token: hash(token)) as words,
        list_distinct(words) as distinct_words
    from prompts
    where strlen(plain) >= 20 and len(tokens) >= 4
),

-- An equal prompt counts however far back it is, and a similar one within the last twenty.
duplicates as (
    select session_id, message_id
    from comparable
    qualify row_number() over (partition by session_id, digest order by number) > 1
    union
    select session_id, message_id
    from (
        select later.session_id, later.message_id, len(later.distinct_words) + len(earlier.words) as together,
            len(list_filter(earlier.words, lambda word: list_contains(later.distinct_words, word))) as overlap
        from (select *, unnest(range(number - 20, number)) as wanted from comparable where len(words) <= 400) as later
        join comparable as earlier on earlier.session_id = later.session_id and earlier.number = wanted
        where len(earlier.words) between 0.85 * len(later.distinct_words) and 2 * len(later.words)
    )
    where overlap >= 0.85 * (together - overlap)
)

select session_id, signal, message_id
from code_tasks
unpivot (is_present for signal in (unstructured_start, missing_success_criteria, missing_verification, no_code_context))
where is_present

union all

select session_id, 'duplicate_prompt', message_id
from duplicates

union all

select session_id, 'short_prompt', message_id
from prompts
join (select session_id, message_id, gap_seconds from staging.message_facts) using (session_id, message_id)
where strlen(plain) between 1 and 29 and (number = 1 or gap_seconds > 1800)

union all

select session_id, 'frustration', message_id
from (select *, regexp_extract_all(regexp_replace(text, '(?s)```.*?```', ' ', 'g'), '\pL{2,}') as words from prompts)
where strlen(plain) >= 10 and (
    regexp_matches(
        plain,
        '!!!|\?\?\?|\bwtf\b|come on|why won''t|this is broken|does(n''t| not) work|still broken|same error|you broke|fuck'
    )
    or (len(words) >= 3 and len(list_filter(words, lambda word: word = upper(word) and word != lower(word))) >= 0.4 * len(words))
)
