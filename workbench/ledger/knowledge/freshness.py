"""Whether each remembered thing is still current at some moment, or stale, or superseded."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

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
_TALK = ("turn", "session_end", "pre_compress", "document", "loop")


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
        groups[_group_of(one)].append(one)
    groups.pop(None, None)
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
        return safe(str(given).lower()).replace("_", "-")
    text, kind = event.text.lower(), event.kind.lower()
    for name, in_kind, signs, pattern in _CATEGORIES:
        if in_kind in kind or (any(map(text.__contains__, signs)) and pattern.search(text)):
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
    wanted = " ".join(terms.unaccented(entity).split())
    places = (event.text, event.session_id, _given_subject(event))
    return any(wanted in " ".join(terms.unaccented(place).split()) for place in places)


def _given_subject(event: Event) -> str:
    return next((str(event.metadata[key]).strip()[:160] for key in _SUBJECT_KEYS if event.metadata.get(key)), "")


def _group_of(one: Judged) -> tuple[str, str] | None:
    """What it shares with the events that could supersede it. A conversation or a document has no one subject."""
    event = one.event
    if event.kind == "document":
        return (path := event.metadata.get("document_path")) and ("", str(event.metadata.get("source_file") or path))
    if event.kind in _TALK and not any(map(event.metadata.get, _SUBJECT_KEYS[:2])):
        return None
    subject = subject_of(event, event.text).casefold()
    if one.category == "policy" and (opening := _BEFORE_VERB.match(subject)):
        # Its subject is its whole statement, so it is known by such as `refunds are accepted`.
        subject = " ".join([opening[0], *subject[opening.end() :].split()[:1]])
    return None if _VAGUE.issuperset(re.findall(r"\w+", subject)) else (one.category, subject)


def _supersede_within(group: list[Judged]) -> None:
    newest = group[-1]
    if newest.event.kind == "document":
        for one in group:
            if one.event.metadata.get("document_ingest_id") != newest.event.metadata.get("document_ingest_id"):
                _supersede(one, newest, "newer_version_of_the_document")
        return
    has_one_answer, later = newest.category in MAX_DAYS and newest.category != "task", None
    for one in reversed(group if len(group) > 1 else []):
        if later:
            _supersede(one, later, "newer_on_the_same_subject")
        elif has_one_answer or CONFLICT.search(one.event.text.lower()):
            later = one


def _age(one: Judged, now: datetime) -> None:
    ends = [moment_of(one.event.metadata.get(name)) for name in ("expires_at", "valid_to") if one.event.metadata]
    if any(end and end <= now for end in ends):
        one.state, one.reasons = "stale", ["expired"]
    elif (days := MAX_DAYS.get(one.category)) and now - one.at > timedelta(days):
        one.state, one.reasons = "stale", [f"older_than_{days}_days"]


def _supersede(older: Judged, newer: Judged, reason: str) -> None:
    """Anyone who can write the file can add an unsigned event, so that is said."""
    reason += "_which_is_unsigned" * (older.event.is_signed and not newer.event.is_signed)
    older.state, older.reasons, older.superseded_by = "superseded", [*older.reasons, reason], newer.event.event_id
