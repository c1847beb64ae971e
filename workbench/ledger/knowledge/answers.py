"""The events that bear on a question, with how far they can be relied on."""

import re
from math import log

from workbench import terms
from workbench.ledger.canonical import Record
from workbench.ledger.knowledge.freshness import Judged
from workbench.ledger.knowledge.reading import STOP_WORDS, body_of, mark_of
from workbench.ledger.searching import one_line, weight

MODES = ("normal", "strict")

_ASKING = STOP_WORDS | frozenset({
    "a", "an", "any", "are", "as", "at", "be", "by", "can", "did", "do", "does", "for", "has", "how", "i", "in", "is",
    "it", "know", "last", "made", "make", "me", "my", "of", "on", "or", "our", "say", "to", "us", "was", "we", "were",
    "what", "which", "who", "why", "you",
})  # fmt: skip
_ENDING = re.compile(r"(?<=\w{4})(?:ies|es|s|ed|ing|e|y)$")
_RANK = {"current": 1, "stale": 0.8, "superseded": 0.5}


def answer(known: list[Judged], question: str, limit: int, *, is_strict: bool) -> Record:
    """A hit has at least a third of the question, with rare words counting for more. Among equals, a decision
    or the like comes first, and the newer of those.

    A strict answer rests only on signed, current events that have nearly all of it.
    """
    typed = terms.parse(question)
    wanted = [term for term in typed if " ".join(term.pieces).lower() not in _ASKING] or typed
    finders = [re.compile(terms.pattern_of(_stem(term))).findall for term in wanted]
    counted = [
        (one, [len(find(text)) for find in finders]) for one in known for text in [terms.unaccented(one.event.text)]
    ]
    counted = [(one, counts) for one, counts in counted if any(counts)]
    rarities = [
        log(1 + len(known) / max(sum(1 for _, counts in counted if counts[place]), 1)) for place in range(len(wanted))
    ]
    hits = []
    for one, counts in counted:
        share = sum(rarity for rarity, count in zip(rarities, counts, strict=True) if count) / sum(rarities)
        score = sum(rarity * weight(count, len(one.event.text)) for rarity, count in zip(rarities, counts, strict=True))
        if (share >= 0.75 and one.event.is_signed and one.state == "current") if is_strict else share >= 0.33:
            hits.append(
                (
                    round(share * _RANK[one.state], 1),
                    one.category != "memory" and one.at.timestamp(),
                    score,
                    one.event.number,
                    share,
                    one,
                )
            )
    best = sorted(hits, reverse=True)[:limit]
    rows: list[Record] = [one.row() | {"coverage": round(share, 2)} for *_, share, one in best]
    if not rows:
        said = f"No {'signed and current ' * is_strict}event answers that."
        return {"status": "REFUSED" if is_strict else "NONE", "answer": said, "confidence": "low", "rows": []}
    top = rows[0]
    is_contested = len(best) > 1 and best[1][0] == best[0][0]
    doubts = (is_contested or top["coverage"] < 0.75) + (not top["is_signed"]) + (top["freshness"] != "current")
    said = f"{one_line(body_of(top['text']), 360)} [{top['source_ref']}, {mark_of(top)}, {top['freshness']}]"
    return {"status": "PASS", "answer": said, "confidence": ("high", "medium", "low")[min(doubts, 2)], "rows": rows}


def _stem(term: terms.Term) -> terms.Term:
    """So that `decisions` finds `decision`, and `retries` finds `retry`."""
    word = term.text.rstrip("?.,!").lower()
    return terms.Term(_ENDING.sub("", word), True) if word.isalpha() and len(word) > 3 else term
