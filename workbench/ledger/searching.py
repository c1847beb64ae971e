"""Rank events by the words of a search. There is no index to trust: each search reads the checked chain."""

import re
from collections.abc import Callable
from heapq import heappush, heapreplace

from workbench import terms
from workbench.ledger.canonical import Record
from workbench.ledger.events import Event

_USUAL_CHARACTERS = 500
_SNIPPET_CHARACTERS = 200


def weight(occurrences: int, characters: int) -> float:
    """BM25's, for one word."""
    return occurrences * 2.2 / (occurrences + 0.3 + 0.9 * characters / _USUAL_CHARACTERS)


class Ranking:
    """Keeps the best of the events that have all the words. With no words, it keeps the newest."""

    def __init__(
        self, text: str, limit: int, session_id: str | None, scopes: list[str], where: Callable[[Record], bool] | None
    ) -> None:
        self._terms, self._where = terms.parse(text), where
        # Counting a term's longest piece is much quicker than finding each whole match, and ranks as well.
        pieces = [terms.unaccented(max(term.pieces or [term.text], key=len)) for term in self._terms]
        self._finders = [
            (piece, _between_spaces(term), re.compile(terms.pattern_of(term)).search)
            for piece, term in zip(pieces, self._terms, strict=True)
        ]
        self._limit, self._session_id, self._scopes = limit, session_id, scopes
        self._best: list[tuple[float, int, Record]] = []
        self.total = 0

    def visit(self, number: int, _line: int, event: Record, _encode: object) -> None:
        stored, score = str(event.get("text") or ""), 0.0
        text = stored.lower()
        for piece, spaced, find in self._finders:
            if not ((count := text.count(piece)) and (spaced in text or find(text))):
                if not terms.may_hide_words(stored) or not find(text := terms.unaccented(stored)):
                    return
                count = text.count(piece)
            score += weight(count, len(text))
        if self._session_id and self._session_id != (event.get("session_id") or "default"):
            return
        if self._where and not self._where(event):
            return
        if not self._scopes or (event.get("scope") or "private") in self._scopes:
            self.total += 1
            if self.total <= self._limit:
                heappush(self._best, (score, number, event))
            elif score >= self._best[0][0]:
                heapreplace(self._best, (score, number, event))

    def best(self) -> list[Event]:
        return [Event.of(number, event) for _, number, event in sorted(self._best, reverse=True)]

    def snippet(self, text: str) -> str:
        start = max(next(iter(terms.spans_of(self._terms, text)), (0,))[0] - 50, 0)
        start *= len(text) > _SNIPPET_CHARACTERS
        return "…" * bool(start) + one_line(text[start:], _SNIPPET_CHARACTERS)


def _between_spaces(term: terms.Term) -> str:
    """The usual form of a match, which is found without a pattern."""
    return f" {terms.unaccented(' '.join(term.pieces) if term.is_indexed else term.text)} "


def one_line(text: str, characters: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= characters else f"{line[: characters - 1]}…"
