"""Signs that a fact should not stay. None is proof, so each is only for review."""

import re
from typing import Literal, NamedTuple

from workbench.memory.plans import Match

_TRANSIENT = {
    "a local port": re.compile(r"\b(localhost|127\.0\.0\.1|0\.0\.0\.0):\d{2,5}\b"),
    "a process id": re.compile(r"\bpid *[:=#]? *\d\d+\b"),
    "a temporary file": re.compile(r"/tmp/[\w.-]"),
    "the output of a run": re.compile(r"\b(listening on|started in \d+ ?ms|exit code \d+|finished in [\d.]+s)\b"),
}
_MAY_BE_TRANSIENT = re.compile(r":\d\d|pid|/tmp/|listening|started in|exit code|finished in")
_SUPERSESSION = re.compile(
    r"(?i)\b(no longer|switched from|instead of|rather than|replace[ds]|supersede[ds]|deprecated)\b"
)
_CONTRADICTIONS = {"negation": "a negation", "number": "a number", "order": "the order of its words", "sign": "a sign"}
_MIN_SIMILARITY = 0.6


class Conflict(NamedTuple):
    kind: Literal["superseded", "contradicting"]
    reason: str


def transience(text: str) -> str | None:
    """Why a text seems to be about one moment only."""
    if not _MAY_BE_TRANSIENT.search(lowered := text.lower()):
        return None
    found = [why for why, pattern in _TRANSIENT.items() if pattern.search(lowered)]
    return f"names {' and '.join(found)}" if found else None


def conflict(older: str, newer: str, match: Match) -> Conflict | None:
    """Why the older of two matched facts may no longer hold."""
    if match.reason == "template":
        return None
    if (cue := _SUPERSESSION.search(newer)) and not _SUPERSESSION.search(older):
        return Conflict("superseded", f'a later fact says "{cue[0].lower()}"')
    if match.reason in _CONTRADICTIONS and match.similarity >= _MIN_SIMILARITY:
        return Conflict("contradicting", f"a later fact differs in {_CONTRADICTIONS[match.reason]}")
    return None
