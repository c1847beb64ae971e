"""Compare facts by their words, in any script: which are alike, and how two differ."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Literal

Difference = Literal["number", "negation", "name", "order", "sign", "detail", "wording"]


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATIONS = word_set(
    "no not never none nor neither nobody nothing cannot without avoid unless don't doesn't didn't isn't aren't wasn't "
    "won't can't shouldn't mustn't nicht kein keine nie niemals ohne pas jamais sans nunca sin não sem non mai niet "
    "geen не нет никогда нельзя без 不 没 勿 别 無 无 禁 非 未 않 못"
)

_STOP_WORDS = word_set("a an and are as at be by for from has have in is it of on or that the this to was were with")
_FILLERS = _STOP_WORDS | word_set("get gets being been they them we you always please should must do does will")
_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f\uac00-\ud7af"
# A word has its combining marks, and a number or path its inner punctuation. Scripts without spaces go by character.
_LETTER = rf"(?:[^\W{_IDEOGRAPHS}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
WORD = re.compile(rf"[{_IDEOGRAPHS}]|{_LETTER}+(?:(?:[./'’:-]|(?<=\d),(?=\d)){_LETTER}+)*")
_ASCII_WORD = re.compile(r"\w+(?:(?:[./':-]|(?<=\d),(?=\d))\w+)*", re.ASCII)
_NUMBER_WORDS = word_set(
    "zero one two three four five six seven eight nine ten eleven twelve twenty thirty forty fifty sixty ninety "
    "hundred thousand once twice"
)
_NEGATIVE_ENDING = "ない|ません"
_SIGN = (
    r"""[^\w\s.,;:!*"'`()“”‘’«»„「」。，！、।\u0300-\u036f\u0900-\u0dff-]|(?<!\w)[-.]+(?=\w)|!(?=[^\s!])|(?<!\S)[.*]+(?!\S)"""
    r"|(?<=\b[A-Za-z])[A-Z]\b|(?<=[a-z-])[A-Z]"
)
_RARE = 8
_KEY_WORDS = 4
_NEIGHBOURS = 3


def words_of(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))


def content_words(words: Sequence[str]) -> frozenset[str]:
    return frozenset(words) - _STOP_WORDS


def likeness(a: frozenset[str], b: frozenset[str]) -> float:
    """From 0 to 1: the share of words in common, and at least a half if nearly all of one are in the other."""
    if not (shared := len(a & b)):
        return 0
    return max(2 * shared / (len(a) + len(b)), 0.5 * (shared >= 2 and shared >= 0.8 * min(len(a), len(b))))


def candidate_pairs(bags: Sequence[frozenset[str]]) -> set[tuple[int, int]]:
    """Pairs that share a rare word, or two of their rarest. Each fact has only a few, however many are alike."""
    uses = Counter(word for bag in bags for word in bag)
    buckets: defaultdict[object, list[int]] = defaultdict(list)
    # In this order, the neighbours in a bucket are the likeliest to be alike.
    for index in sorted(range(len(bags)), key=lambda index: sorted(bags[index])):
        shared = sorted((uses[word], word) for word in bags[index] if uses[word] > 1)
        rare = [word for count, word in shared if count <= _RARE]
        for key in [*rare[: 2 * _RARE], *combinations([word for _, word in shared[:_KEY_WORDS]], 2)]:
            buckets[key].append(index)
    seen: set[tuple[int, int]] = set()
    for members in buckets.values():
        reach = len(members) if len(members) <= _RARE else _NEIGHBOURS + 1
        for step in range(1, reach):
            seen.update(zip(members, members[step:], strict=False))
    return {(a, b) if a < b else (b, a) for a, b in seen}


def difference(first: str, second: str) -> Difference:
    """The weightiest way in which two texts differ."""
    if len(re.findall(_NEGATIVE_ENDING, first)) != len(re.findall(_NEGATIVE_ENDING, second)):
        return "negation"
    in_words = _difference_in_words(words_of(first), words_of(second))
    return "sign" if in_words == "wording" and _signs_of(first) != _signs_of(second) else in_words


def _signs_of(text: str) -> list[str]:
    """All that is neither a word nor a sentence's punctuation, and the capitals inside words."""
    return re.findall(_SIGN, text)


def _difference_in_words(a: Sequence[str], b: Sequence[str]) -> Difference:
    only_a, only_b = Counter(a) - Counter(b), Counter(b) - Counter(a)
    changed = only_a.keys() | only_b.keys()
    if not changed:
        # A phrase that has moved to the front, as in "on Fridays, …", leaves each role as it was.
        cuts = (cut for cut in range(len(b)) if b[cut] == a[0] and (not cut or min(cut, len(b) - cut) > 1))
        return "wording" if not a or any(list(a) == [*b[cut:], *b[:cut]] for cut in cuts) else "order"
    if not NEGATIONS.isdisjoint(changed) or any(map(_is_opposite, combinations(sorted(changed)[:12], 2))):
        return "negation"
    if any(word in _NUMBER_WORDS or any(map(str.isdigit, word)) for word in changed):
        return "number"
    if _in_common(a, b) != _in_common(b, a) and not changed - _FILLERS:
        return "order"
    gone, new = (only.keys() - _FILLERS for only in (only_a, only_b))
    if gone and new:
        return "name"
    return "detail" if gone or new else "wording"


def _in_common(a: Sequence[str], b: Sequence[str]) -> list[str]:
    shared = set(b) - _FILLERS
    return [word for word in a if word in shared]


def _is_opposite(pair: tuple[str, str]) -> bool:
    stems = {re.sub(r"^(un|in|im|dis|non-?|en|ex)(?=\w{4})", "", word) for word in pair}
    return len(stems) == 1 or set(pair) in ({"on", "off"}, {"true", "false"}, {"before", "after"})


def template_of(a: Sequence[str], b: frozenset[str]) -> str:
    """The words of one that the other has too, with a blank for each run of the rest."""
    return re.sub(r"…( …)+", "…", " ".join(word if word in b else "…" for word in a))


def word_overlap(first: Sequence[str], second: Sequence[str]) -> tuple[list[str], float, float]:
    """The words that both have, and their share of all and of the shorter text's."""
    a, b = ({word for word in content_words(one) if len(word) > 1 or not word.isascii()} for one in (first, second))
    shared = len(a & b)
    return (sorted(a & b), shared / len(a | b), shared / min(len(a), len(b))) if shared else ([], 0, 0)


def classification(similarity: float, first: Sequence[str], second: Sequence[str]) -> str:
    """tracedecay's classes. They say how alike two facts look, and nothing of whether they agree."""
    _, overlap, coefficient = word_overlap(first, second)
    if similarity >= 0.95 and (coefficient >= 0.65 or overlap >= 0.45):
        return "likely_duplicate"
    if (similarity >= 0.9 and (coefficient >= 0.35 or overlap >= 0.2)) or (similarity >= 0.97 and coefficient >= 0.25):
        return "merge_candidate"
    return "related"
