"""The pairs of facts within a store whose vectors are alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.memory.planner import Mask
from workbench.memory.plans import FactId, public_id
from workbench.memory.stores import MemoryStore
from workbench.memory.vectors import check_threshold, similar_pairs
from workbench.memory.wording import classification, difference, words_of


class Pair(NamedTuple):
    store: str
    a_id: FactId
    b_id: FactId
    similarity: float
    classification: str
    difference: str
    a_content: str
    b_content: str


class Similar(NamedTuple):
    facts: int  # How many were compared.
    pairs: int  # How many reached the threshold.
    rows: list[Pair]


def similar_facts(
    stores: Sequence[MemoryStore], threshold: float, mask: Mask, *, stored_only: bool, limit: int | None
) -> Similar:
    check_threshold(threshold)
    rows: list[Pair] = []
    compared = found = 0
    for store in stores:
        places = np.flatnonzero(store.has_stored) if stored_only else np.arange(len(store.facts))
        matrix = store.vectors if len(places) == len(store.facts) else store.stored[places]
        a, b, scores = similar_pairs(matrix, threshold, store.kind)
        compared, found = compared + len(places), found + len(scores)
        firsts, seconds = places[a[:limit]].tolist(), places[b[:limit]].tolist()
        texts = {index: store.facts[index].content for index in {*firsts, *seconds}}
        shown = dict(zip(texts, mask(list(texts.values())), strict=True))
        words = {index: words_of(text) for index, text in texts.items()}
        rows += [
            Pair(
                store.name, public_id(store.facts[i].fact_id), public_id(store.facts[j].fact_id), round(score, 9),
                classification(score, words[i], words[j]), difference(texts[i], texts[j]), shown[i], shown[j],
            )
            for i, j, score in zip(firsts, seconds, scores[:limit].tolist(), strict=True)
        ]  # fmt: skip
    return Similar(compared, found, sorted(rows, key=lambda pair: -pair.similarity)[:limit])
