"""Rank entries by the words of a query, or by its meaning."""

import math
import re

import numpy as np

from workbench import terms
from workbench.masking import masked
from workbench.models.embedders import Embedder
from workbench.recall.book import Book
from workbench.recall.entries import Entry
from workbench.search.semantic.store import as_bytes, unpacked

_COMMON = re.compile(
    "a|an|and|are|as|at|be|by|can|do|does|for|from|how|i|in|is|it|of|on|or|our|should|that|the|this|to|was|we|what|"
    "when|where|which|why|with",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r"\w[_./-]\w|[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]")
_IDENTIFIER_BONUS = 2
_MOST_TERMS = 32


def by_words(entries: list[Entry], query: str) -> list[Entry]:
    """Those with any of the words. A word counts by its rarity, and an identifier counts more."""
    typed = terms.parse(query)
    texts = [terms.unaccented(" ".join([one.text, *(cited.snippet for cited in one.citations)])) for one in entries]
    scores = [0.0] * len(entries)
    for term in dict.fromkeys(([one for one in typed if not _COMMON.fullmatch(one.text)] or typed)[:_MOST_TERMS]):
        find = re.compile(terms.pattern_of(term)).search
        having = [place for place, text in enumerate(texts) if find(text)]
        rarity = math.log1p((len(entries) - len(having) + 0.5) / (len(having) + 0.5))
        for place in having:
            scores[place] += 1 + rarity + _IDENTIFIER_BONUS * bool(_IDENTIFIER.search(term.text))
    return [entries[place] for place in sorted(range(len(entries)), key=lambda place: -scores[place]) if scores[place]]


def by_meaning(entries: list[Entry], query: str, embedder: Embedder, book: Book) -> list[Entry]:
    (wanted,) = embedder.embed([masked(query)])
    vectors = {key: one for key, one in book.vectors(embedder.identity).items() if len(one) == len(as_bytes(wanted))}
    if missing := {one.entry_id: one.text for one in entries if one.entry_id not in vectors}:
        made = dict(zip(missing, map(as_bytes, embedder.embed(list(missing.values()))), strict=True))
        book.keep_vectors(embedder.identity, made)
        vectors |= made
    scores = unpacked([vectors[one.entry_id] for one in entries]) @ wanted if entries else np.empty(0)
    return [entries[place] for place in np.argsort(-scores, kind="stable")]
