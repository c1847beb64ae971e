"""Whether each remembered thing is still current at some moment, or stale, or superseded."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from workbench import terms
from workbench.ledger.canonical import Record, moment_of, safe
from workbench.ledger.events import Event
from workbench.ledger.knowledge.reading import CONFLICT, DECISION, TASK, body_of, cited, first_sentence, shown

STATES = ("stale", "superseded", "current")
MAX_DAYS = {"promise": 60, "decision": 365, "customer": 90, "policy": 180, "project-state": 45, "task": 30}

_CATEGORIES = [  # Each with a word of an event's kind, a quick test of its text, and the exact one.
    ("customer", "customer", ("customer", "account"), re.compile(r"\b(?:customer|account)s?\b")),
    ("policy", "policy", ("polic",), re.compile(r"\bpolic(?:y|ies)\b")),
    ("project-state", "project", ("project state", "status:"), re.compile(r"\b(?:project state|status:)")),
    ("promise", "promise", ("promise",), re.compile(r"\bpromise[sd]?\b")),
    ("decision", "decision", ("deci", "must", "should", "supersedes", "owner-only", "do not"), DECISION),
    ("task", "task", ("todo", "next", "implement", "fix", "blocker", "follow"), TASK),
]
_SUBJECT_KEYS = ("freshness_subject", "subject", "entity", "customer", "account", "project", "policy")
_SUBJECT_LINE = re.compile(r"(?im)^(?:subject|customer|account|project|policy|title):[ \t]*(\S.*)")
_LABEL = re.compile(r"(?i)^(?:decision|promise|policy|project state|customer update|task|todo):\s*")
_BEFORE_VERB = re.compile(r"(?i)(.{4,120}?)\s+(?:is|are|was|were|will|should|must|can|uses?|has|have)\b")
_BEFORE_COLON = re.compile(r"(.{4,120}?): ")
# Two statements that open with only such words need not be about the same thing.
_VAGUE = frozenset({
    "a", "all", "also", "an", "and", "assistant", "can", "decided", "everyone", "everything", "fyi", "i", "imported",
    "it", "must", "never", "note", "now", "our", "please", "reminder", "should", "that", "the", "there", "these",
    "they", "this", "those", "to", "update", "user", "we", "what", "where", "which", "who", "will", "you",
})  # fmt: skip
_TALK = ("turn", "session_end", "pre_compress", "loop")
_SHORT_CLAUSE = 3
_MOST_RIVALS = 50


class _Claim(NamedTuple):
    subject: str
    is_named: bool  # Its writer has named the subject. Else that is a guess from its first sentence.
    clause: tuple[str, ...] = ()  # The words from the verb on.


class Judged(Struct, gc=False):
    event: Event
    at: datetime
    category: str
    state: str = "current"
    reasons: list[str] = []
    superseded_by: str | None = None

    def row(self) -> Record:
        judgement = {"category": self.category, "subject": shown(subject_of(self.event, self.safe_text), 160)}
        reasons = {"freshness": self.state, "reasons": self.reasons, "superseded_by": self.superseded_by}
        return cited(self.event) | judgement | reasons

    @property
    def safe_text(self) -> str:
        return shown(self.event.text, 2000)


def judge(events: Iterable[Event], now: datetime) -> list[Judged]:
    """The events that had taken effect by `now`, in that order."""
    known = [Judged(event, at, category_of(event)) for event in events if (at := event.effective_at) <= now]
    known.sort(key=lambda one: one.at)
    by_id, groups = {one.event.event_id: one for one in known}, defaultdict(list)
    for one in known:
        _age(one, now)
        if claim := _claim_of(one.event):
            groups[claim.subject].append((one, claim))
    for group in groups.values():
        _supersede_within(group)
    for one in known:
        for name in ("supersedes_source_ref", "supersedes") if one.event.metadata else ():
            named = one.event.metadata.get(name) or []
            for ref in named if isinstance(named, list) else [named]:
                if (older := by_id.get(str(ref).removeprefix("ledger:"))) and older is not one:
                    _supersede(older, one, "named_by_a_later_event")
    return known


def category_of(event: Event) -> str:
    if given := event.metadata.get("freshness_category") or event.metadata.get("category"):
        return safe(shown(str(given)).lower()).replace("_", "-")
    text, kind = event.text.lower(), event.kind.lower()
    for name, in_kind, _, _ in _CATEGORIES:
        if in_kind in kind:
            return name
    for name, _, signs, pattern in _CATEGORIES:
        if any(map(text.__contains__, signs)) and pattern.search(text):
            return name
    return "memory"


def subject_of(event: Event, text: str) -> str:
    if given := _given_subject(event):
        return given
    body = body_of(text) if text.startswith("Source type:") else text
    if line := _SUBJECT_LINE.search(body):
        return line[1].strip()[:160]
    sentence = _LABEL.sub("", first_sentence(body))
    opening = _BEFORE_VERB.match(sentence) or _BEFORE_COLON.match(sentence)
    return opening[1].strip() if opening else str(event.metadata.get("title") or sentence[:120])


def is_about(event: Event, entity: str) -> bool:
    places = terms.unaccented(f"{event.text}\n{event.session_id}\n{_given_subject(event)}")
    return any(re.search(terms.pattern_of(terms.Term(name, False)), places) for name in (entity, f"{entity}s"))


def _given_subject(event: Event) -> str:
    return next((str(event.metadata[key]).strip()[:160] for key in _SUBJECT_KEYS if event.metadata.get(key)), "")


def _claim_of(event: Event) -> _Claim | None:
    """None where it has no one subject, as in a conversation."""
    metadata = event.metadata
    if event.kind == "document":
        path = metadata.get("source_file") or metadata.get("document_path")
        return _Claim(f"document {path}", True) if path else None
    if given := metadata.get("freshness_subject") or metadata.get("subject"):
        return _Claim(str(given).strip().casefold(), True)
    sentence = "" if event.kind in _TALK else _LABEL.sub("", first_sentence(body_of(event.text))).casefold()
    if not (opening := _BEFORE_VERB.match(sentence)):
        return None
    subject = re.sub(r"^(?:the|our) ", "", opening[1])
    clause = re.findall(r"\w+", re.split(r"[,;(]|\. ", sentence[opening.end(1) :])[0])
    return None if _VAGUE.issuperset(re.findall(r"\w+", subject)) else _Claim(subject, False, tuple(clause))


def _supersede_within(group: list[tuple[Judged, _Claim]]) -> None:
    later: list[tuple[Judged, _Claim, bool]] = []
    for one, claim in reversed(group if len(group) > 1 else []):
        for newer, other, says_so in later[:_MOST_RIVALS]:
            if one.event.kind == "document":
                is_replaced = one.event.metadata.get("document_ingest_id") != newer.event.metadata.get(
                    "document_ingest_id"
                )
            else:
                has_one_answer = newer.category in MAX_DAYS and newer.category != "task"
                is_rival = (
                    claim.is_named or other.is_named or (one.category == newer.category and _is_parallel(claim, other))
                )
                is_replaced = says_so or (has_one_answer and is_rival)
            if is_replaced:
                _supersede(one, newer, "newer_version" if one.event.kind == "document" else "newer_on_the_same_subject")
                break
        else:
            later.append((one, claim, bool(CONFLICT.search(one.event.text.lower()))))


def _is_parallel(first: _Claim, second: _Claim) -> bool:
    """`is Redis` and `is Memcached` answer one question, but `is backed up every night` answers another."""
    a, b = first.clause, second.clause
    return a[:1] == b[:1] and (max(len(a), len(b)) <= _SHORT_CLAUSE or a[:2] == b[:2] or a[2:4] == b[2:4] != ())


def _age(one: Judged, now: datetime) -> None:
    last = one.event.metadata.get("valid_to")
    last = f"{last}T23:59:59" if isinstance(last, str) and len(last) == len("2026-03-01") else last
    ends = [moment_of(end) for end in (one.event.metadata.get("expires_at"), last) if end]
    if any(end and end <= now for end in ends):
        one.state, one.reasons = "stale", ["expired"]
    elif (days := MAX_DAYS.get(one.category)) and now - one.at > timedelta(days):
        one.state, one.reasons = "stale", [f"older_than_{days}_days"]


def _supersede(older: Judged, newer: Judged, reason: str) -> None:
    """Anyone who can write the file can add an unsigned event, so that is said."""
    reason += "_which_is_unsigned" * (older.event.is_signed and not newer.event.is_signed)
    older.state, older.reasons, older.superseded_by = "superseded", [*older.reasons, reason], newer.event.event_id
