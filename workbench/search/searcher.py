"""One search, from what was typed to its hits. A ranked one seldom needs DuckDB, and does not import it until then."""

import shutil
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, get_args

from workbench import terms
from workbench.archive.catalog import Catalog
from workbench.caches import fingerprint
from workbench.discovery.registry import READERS
from workbench.errors import UsageError, suggestion
from workbench.masking import mask_sql
from workbench.search.fusion import FUSED_HITS, fused
from workbench.search.index import Index, Session, State, index_errors
from workbench.search.patterns import Wanted
from workbench.search.results import COUNTED, FACETS, ROLES, Bounds, Found, Hit, Matches, Mode, Results, snippet_of
from workbench.search.scanning import rank_and_sift, scan, sift
from workbench.search.texts import Texts
from workbench.sessions.names import resolve
from workbench.sqltext import query_rules

if TYPE_CHECKING:
    from workbench.search.semantic.meaning import Meaning
    from workbench.tables.database import Database

MAX_QUERY_CHARACTERS = 10_000
MAX_HITS = 100_000

_FORMAT = 1
_INPUTS = ("threads", "titles", "parts", "calls", "results")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Searcher:
    def __init__(self, catalog: Catalog, database: Callable[[], "Database"], meaning: Callable[[], "Meaning"]) -> None:
        self._meaning = meaning
        self._catalog, self._database, self._folder = catalog, database, catalog.folder / "cache/index"
        self._state, self._texts = State(), Texts(catalog)
        self._index: Index | None = None

    @index_errors()
    def refresh(self) -> Index:
        """Bring the index up to date, unless it is."""
        rules = fingerprint(_FORMAT, query_rules(), mask_sql("text"), len(self._catalog.forgotten()))
        summarised = [name for name, reader in READERS.items() if "summaries" in getattr(reader, "tables", ())]
        segments = [segment.name for segment in self._catalog.segments() if segment.table in _INPUTS]
        key = fingerprint(rules, segments, self._catalog.stamps_of_readers(summarised))
        if self._index and self._state.key == key:
            return self._index
        try:
            self._state, self._index = self._opened(rules, key)
        except ValueError:  # Its files are damaged.
            with self._catalog.writing("index"):
                shutil.rmtree(self._folder, ignore_errors=True)
            self._state, self._index = self._opened(rules, key)
        self._texts.segments = self._state.segments
        return self._index

    @property
    def key(self) -> str:
        """Changes with the texts, as of the last refresh."""
        return self._state.key

    def sessions(self, *, is_fresh: bool = True) -> dict[str, Session]:
        """Those that have text, as of now or else as they were last indexed."""
        if not is_fresh:
            return State.load(self._folder).sessions
        self.refresh()
        return self._state.sessions

    def _opened(self, rules: str, key: str) -> tuple[State, Index]:
        with self._catalog.writing("index"):
            if (state := State.load(self._folder)).key != key:
                from workbench.search.indexing import update

                state = update(self._catalog, self._database(), self._folder, rules, key)
            return state, Index(self._folder)

    def search(
        self, text: str, mode: Mode, filters: Mapping[str, str | None], period: tuple[int | None, int | None], *,
        ignore_case: bool, limit: int, offset: int, facets: bool,
    ) -> Results:  # fmt: skip
        if len(text) > MAX_QUERY_CHARACTERS:
            raise UsageError(f"A search may have at most {MAX_QUERY_CHARACTERS:,} characters.")
        if limit < 1 or offset < 0 or limit + offset > MAX_HITS:
            raise UsageError(f"A search gives from 1 to {MAX_HITS:,} hits.")
        if mode not in (modes := get_args(Mode)):
            raise UsageError(f'There is no mode "{mode}". {suggestion(mode, modes)}')
        index, text = self.refresh(), text.encode(errors="replace").decode()
        bounds, page, note = self._bounds(index, filters, period), slice(offset, offset + limit), ""
        typed = terms.parse(text)
        if not (text if mode in ("exact", "regex") else typed):
            return Results(0, [])
        if mode in ("semantic", "hybrid"):
            (matches, note), wanted = self._by_meaning(index, text, mode, bounds, page), None
        else:
            matches, wanted = self._by_text(index, text, mode, bounds, page, ignore_case=ignore_case, facets=facets)
        texts = self._texts.read(matches.found)
        spans = self._texts.spans(texts, wanted) if wanted else [terms.spans_of(typed, one) for one in texts]
        hits = [
            self._hit(found, *snippet_of(one, places))
            for found, one, places in zip(matches.found, texts, spans, strict=True)
        ]
        return Results(matches.total, hits, self._facets(matches) if facets else {}, matches.is_total, note)

    @index_errors()
    def _by_text(
        self, index: Index, text: str, mode: Mode, bounds: Bounds, page: slice, *, ignore_case: bool, facets: bool
    ) -> tuple[Matches, Wanted | None]:
        """With the test that found them, unless the index alone did."""
        matches, typed = None, terms.parse(text)
        if mode == "words" and (words := [term for term in typed if term.is_indexed]):
            with suppress(ValueError):  # A prefix of too many words.
                if signs := [term.text for term in typed if not term.is_indexed]:
                    matches = rank_and_sift(index, self._texts, words, Wanted.of_all(signs).test, bounds, page)
                else:
                    matches = index.search(words, bounds, page, with_counts=facets)
        if matches:
            return matches, None
        wanted = Wanted.of(text, mode, ignore_case=ignore_case)
        if mode == "regex":
            self._texts.check(wanted.pattern)
        if all(wanted.words):
            matches = sift(index, self._texts, wanted.words, wanted.test, bounds, page, with_counts=facets)
        return matches or scan(self._database(), wanted.test, bounds, page), wanted

    def _by_meaning(self, index: Index, text: str, mode: Mode, bounds: Bounds, page: slice) -> tuple[Matches, str]:
        (semantic, note), depth = self._meaning().fresh(), max(FUSED_HITS, page.stop - page.start)
        rankings = [semantic.nearest(text, bounds, depth)]
        if mode == "hybrid":
            words, _ = self._by_text(index, text, "words", bounds, slice(0, depth), ignore_case=False, facets=False)
            rankings.insert(0, words.found)
        texts = {one.key: one for ranking in reversed(rankings) for one in ranking}
        found = [texts[key] for key in fused(*([one.key for one in ranking] for ranking in rankings))]
        counts = {name: Counter(filter(None, (getattr(one, name) for one in found))) for name in COUNTED}
        return Matches(len(found), found[page], counts), note

    @index_errors()
    def _bounds(self, index: Index, filters: Mapping[str, str | None], period: tuple[int | None, int | None]) -> Bounds:
        for name in filters.keys() - FACETS:
            raise UsageError(f'There is no filter "{name}". {suggestion(name, FACETS)}')
        if (role := filters.get("role")) and role not in (*ROLES, "tool"):
            raise UsageError(f'There is no role "{role}". {suggestion(role, ROLES)}')
        sessions, known = None, self._state.sessions
        for name in ("agent", "project"):
            if wanted := filters.get(name):
                values = {one: self._facet_of(one, name) for one in known}
                if wanted not in values.values():
                    seen = sorted(set(filter(None, values.values())))
                    raise UsageError(f'No text is of the {name} "{wanted}". {suggestion(wanted, seen, "Found")}')
                sessions = [one for one in (known if sessions is None else sessions) if values[one] == wanted]
        if typed := filters.get("session"):
            wanted = resolve(typed, {*known, *(one.root_session_id for one in known.values())})
            pool = known if sessions is None else sessions
            sessions = [one for one in pool if wanted in (one, known[one].root_session_id)]
        roles = ["tool_input", "tool_result"] if role == "tool" else [role] if role else None
        if (tool := filters.get("tool")) and tool not in (tools := index.tools()):
            raise UsageError(f'No text is of the tool "{tool}". {suggestion(tool, tools, "Found")}')
        return Bounds(sessions, roles, tool, *period)

    def _facet_of(self, session_id: str, name: str) -> str | None:
        if name == "agent":
            return session_id.partition(":")[0]
        session = self._state.sessions.get(session_id)
        return (session.project if name == "project" else session.root_session_id) if session else None

    def _facets(self, matches: Matches) -> dict[str, dict[str, int]]:
        counts = {name: Counter(matches.counts.get(name, {})) for name in FACETS}
        for session_id, count in matches.counts["session_id"].items():
            for name in ("agent", "project", "session"):
                if value := self._facet_of(session_id, name):
                    counts[name][value] += count
        return {name: dict(sorted(one.items(), key=lambda item: (-item[1], item[0]))) for name, one in counts.items()}

    def title_of(self, session_id: str) -> str | None:
        session = self._state.sessions.get(session_id)
        return session.title if session else None

    def _hit(self, found: Found, snippet: str, marks: list[tuple[int, int]]) -> Hit:
        session_id = found.session_id
        root = self._facet_of(session_id, "session") or session_id
        message_id, summary = (None, found.message_id) if found.key < 0 else (found.message_id, None)
        return Hit(
            session_id, root, message_id, summary, found.role, found.tool,
            None if found.second is None else _EPOCH + timedelta(seconds=found.second), session_id.partition(":")[0],
            self._facet_of(session_id, "project"), self.title_of(root) or self.title_of(session_id), snippet, marks,
        )  # fmt: skip
