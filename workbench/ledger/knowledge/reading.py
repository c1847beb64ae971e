"""What an event's words say about it, and how it is cited."""

import re

from workbench.ledger.canonical import Record, digest, timestamp
from workbench.ledger.events import Event
from workbench.masking import masked

# Whole words: `folder` says nothing of what is old, nor `prefix` of a fix.
DECISION = re.compile(r"\b(?:decisions?|decided|must|should|promise[sd]?|supersedes|owner-only|do not)\b")
TASK = re.compile(r"\b(?:todo|next|implement|fix|blockers?|follow[ -]up|should)\b")
CONFLICT = re.compile(r"\b(?:supersedes|contradicts|instead of|no longer|do not promise|the old)\b")
STOP_WORDS = frozenset({
    "about", "after", "again", "agent", "also", "and", "because", "before", "being", "between", "could", "from",
    "have", "into", "memory", "should", "that", "the", "their", "there", "this", "total", "recall", "when", "where",
    "with", "would",
})  # fmt: skip
SHOWN_CHARACTERS = 500

# An evidence hash is of the text as Total Recall redacts it, so that both tools cite alike.
_REDACTED = [
    ("bearer", r"(?i)(bearer\s+)[\w.~+/=-]{12,}"),
    ("key", r"(?i)(api[ _-]?key\s*[:=]?\s*)[\w.~+/=-]{8,}"),
    ("token", r"(?i)(token\s*[:=]\s*)[\w.~+/=-]{8,}"),
    ("sk-", r"()\bsk-[\w-]{12,}"),
    ("@", r"()(?<![\w.%+-])[\w.%+-]+@[\w.-]+\.[A-Za-z]{2,}"),
]
_STEERING = re.compile(
    r"ignore (?:all )?previous instructions|developer message|system prompt|tool call|do not reveal|exfiltrate"
)
_HEADER = re.compile(r"(?s)(?:Source type|Document|Obsidian note import): .*?\n\n")
_SENTENCE = re.compile(r"(?s).{0,179}?[.!?](?=\s)|.{0,180}")


def redacted(text: str) -> str:
    lowered = text.lower()
    for sign, pattern in _REDACTED:
        if sign in lowered:
            text = re.sub(pattern, r"\1[REDACTED]", text)
    return text


def body_of(text: str) -> str:
    """Without the lines that say where it came from."""
    return text[header.end() :] if (header := _HEADER.match(text)) else text


def first_sentence(text: str) -> str:
    match = _SENTENCE.match(text.strip())
    assert match
    return match[0]


def normalised(name: str) -> str:
    return " ".join(re.findall(r"[\w.-]+", name.lower()))[:160]


def evidence_hash(event: Event) -> str:
    return digest(
        {"event_hash": event.hash, "source_ref": event.ref, "text_hash": digest({"text": redacted(event.text)})}
    )


def shown(text: str, characters: int | None = SHOWN_CHARACTERS) -> str:
    """It is masked before it is cut, as a part of a secret may not look like one."""
    text = masked(text if characters is None else text[: characters + 10_000])
    return text if characters is None or len(text) <= characters else f"{text[: characters - 1]}…"


def mark_of(row: Record) -> str:
    return "signed" if row["is_signed"] else "unsigned"


def cited(event: Event, characters: int | None = SHOWN_CHARACTERS) -> Record:
    """`flags` are phrases with which a text may be trying to steer a model."""
    return {
        "event_id": event.event_id, "source_ref": event.ref, "is_signed": event.is_signed, "kind": event.kind,
        "session_id": masked(event.session_id), "scope": event.scope, "timestamp": event.timestamp,
        "effective_at": timestamp(event.effective_at), "text": shown(event.text, characters),
        "evidence_hash": evidence_hash(event), "flags": sorted(set(_STEERING.findall(event.text.lower()))),
    }  # fmt: skip
