"""Rank events by the words of a search. There is no index to trust: each search reads the checked chain."""

import re
from heapq import heappush, heappushpop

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

    def __init__(self, text: str, limit: int, session_id: str | None, scopes: list[str]) -> None:
        self._terms = terms.parse(text)
        self._finders = [re.compile(terms.pattern_of(term)).findall for term in self._terms]
        self._limit, self._session_id, self._scopes = limit, session_id, scopes
        self._best: list[tuple[float, int, Record]] = []
        self.total = 0

    def visit(self, number: int, _line: int, event: Record, _encode: object) -> None:
        text, score = terms.unaccented(str(event.get("text") or "")), 0.0
        for find in self._finders:
            if not (found := find(text)):
                return
            score += weight(len(found), len(text))
        if self._session_id and self._session_id != (event.get("session_id") or "default"):
            return
        if not self._scopes or (event.get("scope") or "private") in self._scopes:
            self.total += 1
            (heappush if len(self._best) < self._limit else heappushpop)(self._best, (score, number, event))

    def best(self) -> list[Event]:
        return [Event.of(number, event) for _, number, event in sorted(self._best, reverse=True)]

    def snippet(self, text: str) -> str:
        start = max(next(iter(terms.spans_of(self._terms, text)), (0,))[0] - 50, 0)
        start *= len(text) > _SNIPPET_CHARACTERS
        return "…" * bool(start) + one_line(text[start:], _SNIPPET_CHARACTERS)


def one_line(text: str, characters: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= characters else f"{line[: characters - 1]}…"
