"""The index of words. It holds masked text only, and can be deleted at any time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import tantivy
from tantivy import FieldType, Filter, Occur, Query, TextAnalyzerBuilder, Tokenizer

from workbench.errors import IF_DAMAGED, WorkbenchError
from workbench.files import private_folder, replacing
from workbench.search.results import COUNTED, UNDATED, Bounds, Found, Matches
from workbench.terms import Term, spaced

# What people and models wrote comes before what tools printed.
_BONUSES = {"user": 3, "assistant": 2, "summary": 2, "title": 3, "thinking": 1}
_SPLITTER = TextAnalyzerBuilder(Tokenizer.simple()).build()
_FOLDER = TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.ascii_fold()).build()
_decode = msgspec.msgpack.Decoder(Found).decode

# tantivy drops a word of 64 KiB. A text that may have one gets this word, and is never ruled out.
UNSURE = "zzunsurezz"


def folded(text: str) -> str:
    """As the index takes it: in lower case and without accents. That is much quicker here than word by word."""
    return (text if text.isascii() else "".join(_FOLDER.analyze(spaced(text)))).lower()


@contextmanager
def index_errors() -> Iterator[None]:
    """tantivy answers a full disk or a damaged file with a bare ValueError, or with a panic."""
    try:
        yield
    except BaseException as error:
        if type(error).__name__ not in ("ValueError", "PanicException"):
            raise
        advice = "" if re.search(r"\(os error|Os \{", str(error)) else f" {IF_DAMAGED}"
        raise WorkbenchError(f"Cannot use the search index: {error}.{advice}") from error


class Session(NamedTuple):
    version: int  # Changes when its texts do.
    root_session_id: str
    project: str | None
    title: str | None


class State(msgspec.Struct):
    """What the index was made from, and what a search needs beside it."""

    rules: str = ""
    key: str = ""
    sessions: dict[str, Session] = {}
    segments: list[tuple[str, int, int]] = []  # Each with its lowest and highest row id.
    file_sizes: dict[str, int] = {}  # tantivy panics on a file that was cut short.

    @classmethod
    def load(cls, folder: Path) -> "State":
        """That of an index which is missing or damaged is empty."""
        with suppress(OSError, ValueError):
            state = msgspec.msgpack.decode((folder / "state").read_bytes(), type=cls)
            if all((folder / name).stat().st_size == size for name, size in state.file_sizes.items()):
                return state
        return cls()

    def save(self, folder: Path) -> None:
        with replacing(folder / "state") as draft:
            draft.write_bytes(msgspec.msgpack.encode(self))


class Index:
    def __init__(self, folder: Path) -> None:
        fields = tantivy.SchemaBuilder().add_text_field("words", tokenizer_name="words")
        for name in COUNTED:
            fields.add_text_field(name, fast=True, tokenizer_name="raw", index_option="basic")
        fields.add_integer_field("key", fast=True).add_integer_field("second", fast=True)
        self.schema = fields.add_bytes_field("found", stored=True).build()
        self.engine = tantivy.Index(self.schema, str(private_folder(folder)))
        self.engine.config_reader("manual")
        self.engine.register_tokenizer("words", _SPLITTER)

    def search(self, terms: list[Term], bounds: Bounds, page: slice, *, with_counts: bool) -> Matches:
        """The texts that have all the terms, best first."""
        clauses = [(Occur.Must, self._query(term)) for term in terms]
        clauses += [(Occur.Must, Query.const_score_query(one, 0)) for one in self._conditions(bounds)]
        bonuses = [
            (Occur.Should, Query.const_score_query(self.among("role", [role]), bonus))
            for role, bonus in _BONUSES.items()
        ]
        searcher = self.engine.searcher()
        best = searcher.search(Query.boolean_query(clauses + bonuses), page.stop - page.start, offset=page.start)
        found = [_decode(searcher.doc(place)["found"][0]) for _, place in best.hits]
        sums = {name: {"terms": {"field": name, "size": 60_000}} for name in COUNTED}
        buckets = searcher.aggregate(Query.boolean_query(clauses), sums) if with_counts else {}
        counts = {name: {one["key"]: one["doc_count"] for one in rows["buckets"]} for name, rows in buckets.items()}
        return Matches(best.count, found, counts)  # type: ignore[attr-defined]

    def candidates(self, words: list[list[str]], bounds: Bounds, limit: int) -> tuple[int, Iterator[Found]]:
        """How many texts have words that match all the patterns of any one list, and the newest of them."""
        alternatives = [
            Query.boolean_query([(Occur.Must, Query.regex_query(self.schema, "words", word)) for word in every])
            for every in [*words, [UNSURE]]
        ]
        clauses = [Query.boolean_query([(Occur.Should, one) for one in alternatives]), *self._conditions(bounds)]
        searcher = self.engine.searcher()
        newest = searcher.search(
            Query.boolean_query([(Occur.Must, one) for one in clauses]), limit, order_by_field="second"
        )
        return newest.count, (_decode(searcher.doc(place)["found"][0]) for _, place in newest.hits)  # type: ignore[attr-defined]

    def tools(self) -> list[str]:
        found = self.engine.searcher().aggregate(
            Query.all_query(), {"tool": {"terms": {"field": "tool", "size": 60_000}}}
        )
        return [one["key"] for one in found["tool"]["buckets"]]

    def keys_of(self, session_id: str) -> list[int]:
        searcher, query = self.engine.searcher(), self.among("session_id", [session_id])
        if not (count := searcher.search(query, 1).count):  # type: ignore[attr-defined]
            return []
        return [key for key, _ in searcher.search(query, count, count=False, order_by_field="key").hits]

    def among(self, field: str, values: Sequence[object]) -> Query:
        if len(values) == 1:
            return Query.term_query(self.schema, field, values[0], "basic")
        return Query.term_set_query(self.schema, field, values)

    def _query(self, term: Term) -> Query:
        if not (words := _SPLITTER.analyze(folded(term.text))):
            return Query.empty_query()
        if term.is_prefix and len(words) == 1:
            return Query.regex_query(self.schema, "words", f"{words[0]}.*")
        if term.is_prefix:
            return Query.regex_phrase_query(self.schema, "words", [*words[:-1], f"{words[-1]}.*"])
        if len(words) == 1:
            return Query.term_query(self.schema, "words", words[0], "freq")
        return Query.phrase_query(self.schema, "words", [*words])

    def _conditions(self, bounds: Bounds) -> list[Query]:
        wanted = {"session_id": bounds.sessions, "role": bounds.roles, "tool": [bounds.tool] if bounds.tool else None}
        conditions = [self.among(field, values) for field, values in wanted.items() if values is not None]
        if (bounds.start, bounds.end) != (None, None):
            start = UNDATED + 1 if bounds.start is None else bounds.start
            conditions.append(Query.range_query(self.schema, "second", FieldType.Integer, start, bounds.end))
        return conditions
