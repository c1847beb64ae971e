"""Find substrings and patterns: in the texts that the index cannot rule out, or else in all of them.

A test is SQL about `text`. A text that holds a secret is read as it is masked. The newest come first.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from workbench.search.index import Index
from workbench.search.results import COUNTED, Bounds, Found, Matches, newest_first
from workbench.search.texts import Texts
from workbench.sqltext import literal, query_file
from workbench.terms import Term

if TYPE_CHECKING:
    from workbench.tables.database import Database

_MAX_SIFTED = 20_000  # With more, it is as quick to read everything.


def sift(
    index: Index, texts: Texts, words: list[list[str]], test: str, bounds: Bounds, page: slice, *, with_counts: bool
) -> Matches | None:
    """Test the texts that have any one list of `words`. Without counts, stop when the page is full."""
    count, candidates = _candidates(index, texts, words, bounds)
    if with_counts and count > _MAX_SIFTED:
        return None
    found: list[Found] = []
    done, size = 0, _MAX_SIFTED if with_counts else _batch_size(page.stop, 1)
    while batch := list(islice(candidates, size)):
        found = sorted(found + texts.passing(batch, test, with_text=not (with_counts or page.start)), key=newest_first)
        done += len(batch)
        size = _batch_size(page.stop - len(found), max(len(found) / done, 1 / 10))
        # An unread text may be of the same second as the last one read.
        if done < count and len(found) > page.stop and found[page.stop].second != batch[-1].second:
            return Matches(len(found), found[page], {}, is_total=False)
    if done < count:
        return None
    return _counted(found, page)


def _candidates(index: Index, texts: Texts, words: list[list[str]], bounds: Bounds) -> tuple[int, Iterator[Found]]:
    """A word with an open start is compared with every word of the index. DuckDB starts in that time."""
    if not any(word.startswith(".*") for every in words for word in every):
        return index.candidates(words, bounds, _MAX_SIFTED)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        finding = pool.submit(index.candidates, words, bounds, _MAX_SIFTED)
        texts.connect()
        return finding.result()


def _batch_size(missing: int, passing_share: float) -> int:
    """Each text that is tested costs the unpacking of its neighbours in a segment, so few are read in vain."""
    return int(1.2 * (max(missing, 0) + 20) / passing_share)


def rank_and_sift(index: Index, texts: Texts, words: list[Term], test: str, bounds: Bounds, page: slice) -> Matches:
    """Of the best texts for some words, those that pass a test too."""
    ranked = index.search(words, bounds, slice(0, _MAX_SIFTED), with_counts=False)
    return _counted(texts.passing(ranked.found, test), page)._replace(is_total=ranked.total <= _MAX_SIFTED)


def _counted(found: list[Found], page: slice) -> Matches:
    counts = {name: Counter(filter(None, (getattr(one, name) for one in found))) for name in COUNTED}
    return Matches(len(found), found[page], counts)


def scan(database: "Database", test: str, bounds: Bounds, page: slice) -> Matches:
    wanted = {"session_id": bounds.sessions, "role": bounds.roles, "tool": [bounds.tool] if bounds.tool else None}
    conditions = [f"{name} in {literal(values)}" for name, values in wanted.items() if values is not None]
    ends = ((">=", bounds.start), ("<=", bounds.end))
    conditions += [f"epoch_us(created_at) // 1000000 {sign} {end}" for sign, end in ends if end is not None]
    query = f"""
        create or replace table working.matches as
        with
        documents as not materialized (
            from ({query_file("reports/searchable")}) where {" and ".join(conditions) or "true"}
        ),
        passing as (
            select row_id * 4 + field as key
            from (select * replace (staging.readable(field, text) as text) from staging.texts)
            where {test}
        )
        select * from documents semi join passing using (key) where masked is null
        union all
        select * exclude (text) from (select *, masked as text from documents where masked is not null) where {test}
    """
    ((total,),) = database.internal(query).fetchall()
    run = database.connection.execute
    columns = "key, session_id, message_id, role, tool, epoch_us(created_at) // 1000000 as second, masked"
    newest = f"order by second desc nulls last, key desc limit {page.stop - page.start} offset {page.start}"
    found = [Found(*row) for row in run(f"select {columns} from working.matches {newest}").fetchall()]
    counts = {
        name: dict(run(f"select {name}, count(*) from working.matches where {name} is not null group by 1").fetchall())
        for name in COUNTED
    }
    return Matches(total, found, counts)
