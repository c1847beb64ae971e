"""What a substring or a regular expression says about the words of any text that it matches."""

import re
from typing import NamedTuple

from workbench import terms
from workbench.search.results import Mode
from workbench.sqltext import literal

_ATOM = r"""(?sx)
    \\(?:[pPx]\{.*?\}|[pP].|x..|\d+|.)          # An escape.
    | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]     # A class.
    | \{\d+(?:,\d*)?\}                          # A count.
    | .
"""
_MAX_LETTERS = 30  # Of one word. A longer pattern may have too many states.
_MAX_WORDS = 6
_MIN_OPEN_LETTERS = 3  # A shorter part of a word rules out too little.


class Wanted(NamedTuple):
    test: str  # SQL about `text`.
    pattern: str  # What to mark.
    words: list[list[str]]  # A text that passes has all the words of one of these lists.
    substring: str = ""  # If it is no more than that, in one case.

    @classmethod
    def of(cls, text: str, mode: Mode, *, ignore_case: bool) -> "Wanted":
        if mode == "words":
            return cls.of_all([term.text for term in terms.parse(text)])
        pattern = f"(?m{'i' * ignore_case}){text if mode == 'regex' else escaped(text)}"
        is_plain = mode == "exact" and not ignore_case
        test = f"contains(text, {literal(text)})" if is_plain else f"regexp_matches(text, {literal(pattern)})"
        words = list(map(words_of, literals_of(text) if mode == "regex" else [[text]]))
        return cls(test, pattern, words, text * is_plain)

    @classmethod
    def of_all(cls, substrings: list[str]) -> "Wanted":
        """In whatever case."""
        patterns = [f"(?i){escaped(one)}" for one in substrings]
        test = " and ".join(f"regexp_matches(text, {literal(pattern)})" for pattern in patterns)
        return cls(test, "|".join(patterns), [words_of(substrings)])


def escaped(text: str) -> str:
    """A pattern for exactly this text."""
    return re.sub(r"[\0-/:-@\[-`{-\x7f]", lambda one: f"\\x{ord(one[0]):02x}", text)


def literals_of(pattern: str) -> list[list[str]]:
    """For each of a valid pattern's alternatives, some strings that its every match holds. Groups are passed over."""
    if "\\Q" in pattern:
        return [[]]
    alternatives, depth = [[""]], 0
    for atom in re.findall(_ATOM, pattern):
        runs, depth = alternatives[-1], depth + (atom == "(") - (atom == ")")
        if depth:
            continue
        if atom == "|":
            alternatives.append([""])
        elif atom in "*?" or (atom[0] == "{" and len(atom) > 1):
            runs[-1:] = [runs[-1][:-1], ""]
        elif re.fullmatch(r"[^\\.^$+)]|\\[ -/:-@\[-`{-~]", atom):
            runs[-1] += atom[-1]
        else:
            runs.append("")
    return [list(filter(None, runs)) for runs in alternatives]


def words_of(literals: list[str]) -> list[str]:
    """Patterns for words of the index, all of which a text with these strings has, in whatever case."""
    words = []
    for text in literals:
        for piece in re.finditer("[a-zA-Z0-9]+", text):
            before, after = text[: piece.start()][-1:], text[piece.end() : piece.end() + 1]
            start = "" if before and before.isascii() else ".*"
            end = "" if after and after.isascii() and len(piece[0]) <= _MAX_LETTERS else ".*"
            if len(piece[0]) >= _MIN_OPEN_LETTERS or not (start or end):
                words.append(start + piece[0][:_MAX_LETTERS].lower() + end)
    return sorted(dict.fromkeys(words), key=len, reverse=True)[:_MAX_WORDS]
