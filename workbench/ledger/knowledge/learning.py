"""What recent events might change for tomorrow. It only suggests."""

import re
from hashlib import sha256

from workbench.ledger.canonical import Record
from workbench.ledger.knowledge.freshness import Judged
from workbench.ledger.knowledge.reading import body_of, shown
from workbench.ledger.searching import one_line

ADVICE = {
    "open_loop": "Put it in a scheduler or a task list.",
    "runtime_startup_rule": "Add it to the agent's standing instructions.",
    "gbrain_page": "Note it on the page about its subject.",
    "archive": "Nothing to do.",
}

_HOMES = {"Project": "projects", "Company": "companies", "Concept": "concepts", "Writing": "writing"}
_HOMES |= dict.fromkeys(["Person", "Developer", "Customer"], "people")
_NAMED = re.compile(rf"\b({'|'.join(_HOMES)}):? ([A-Z][\w-]*(?: [A-Z][\w-]*){{0,3}})")
_REMINDER = re.compile(r"\b(?:reminder:|remind |follow[ -]up\b|todo\b|next (?:week|\w+day)\b)")
_RULE = re.compile(r"\b(?:operating note|never|always|do not|don't|should|must)\b")
_SETTLED = re.compile(r"\b(?:decision:|action boundary|current\b|supersedes|promise)")
_CHANGE = re.compile(r"\b(?:decision:|(?:now|current|changed|supersedes|requires|must)\b)")
_BOUNDARIES = {
    r"cannot promise|do not promise": "Promise nothing.",
    r"owner approval|ask a human": "A person must approve.",
    r"can draft": "Drafting is allowed.",
}


def card_of(one: Judged) -> Record:
    row = one.row()
    text = row["text"].lower()
    page, is_settled = _page_of(one, row["text"]), bool(_SETTLED.search(text))
    if one.state == "superseded":
        layer = "archive"
    elif _REMINDER.search(text) and not is_settled:
        layer = "open_loop"
    elif page or is_settled or (one.category in ("decision", "policy", "customer") and not _RULE.search(text)):
        layer = "gbrain_page"
    else:
        layer = "runtime_startup_rule" if _RULE.search(text) else "archive"
    is_doubtful = layer == "archive" or not row["is_signed"] or re.search(r"\b(?:maybe|uncertain|possibly)\b", text)
    trigger = re.search(r"(?i)next trigger: *(.+)", row["text"])
    return row | {
        "candidate_id": f"learn_{sha256(one.event.hash.encode()).hexdigest()[:12]}",
        "what_changed": one_line(body_of(row["text"]), 220),
        "layer": layer,
        "advice": ADVICE[layer],
        "target_page": (page or "inbox.md") if layer == "gbrain_page" else None,
        "page_action": ("rewrite" if _CHANGE.search(text) else "append") if layer == "gbrain_page" else None,
        "confidence": "low" if is_doubtful else "high" if is_settled else "medium",
        "boundary": " ".join(said for pattern, said in _BOUNDARIES.items() if re.search(pattern, text)) or None,
        "next_trigger": trigger and trigger[1],
    }


def _page_of(one: Judged, text: str) -> str | None:
    if named := _NAMED.search(text):
        folder, name = _HOMES[named[1]], named[2]
    elif title := one.event.metadata.get("title") or one.event.metadata.get("document_path"):
        folder, name = "sources", shown(str(title)).removesuffix(".md")
    else:
        return None
    slug = "-".join(re.findall(r"[^\W_]+", name.lower()))
    return f"{folder}/{slug[:80] or 'untitled'}.md"
