"""What was typed into a ranked search. No input is a mistake."""

import re
import unicodedata
from functools import cache
from itertools import islice
from typing import NamedTuple

from workbench.regexes import regex

# Japanese, Chinese, Korean and Thai are indexed by the character, and a word of theirs is a phrase.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
UNSPACED = f"[{_UNSPACED}]"

COLOUR = r"\x1b\[[0-9;]*[mK]"

ACCENTS = "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670]"
_ACCENTED = regex("[\xc0-\u04ff\u1e00-\u1fff]")
# Letters that have no accent to drop, as the index spells them.
_SPELT = dict(zip("łøđðħıŧ", "loddhit", strict=True)) | {"ß": "ss", "æ": "ae", "œ": "oe", "þ": "th", "ĳ": "ij"}
_TO_SPELL = regex(f"[{''.join(_SPELT)}]")
_NOT_FOLDED = bytes({*range(256)} - {0x1B, *range(0xC3, 0xD4), 0xE1})  # In UTF-8, these start no such letter or colour.
_TERM = r'["“”]([^"“”]+)["“”](\*?)|(\S+)'
_PIECE = rf"{UNSPACED}|[^\W_{_UNSPACED}]+"


class Term(NamedTuple):
    """A word, or a phrase. An identifier or a path is the phrase of its parts."""

    text: str
    is_prefix: bool

    @property
    def pieces(self) -> list[str]:
        return re.findall(r"[a-zA-Z0-9]+" if self.text.isascii() else _PIECE, self.text)

    @property
    def is_indexed(self) -> bool:
        """The index knows nothing of `->`, and takes `C++` for `C`."""
        pieces, bare = self.pieces, self.text.strip(".,;:!?")
        is_mostly_signs = len(pieces) == 1 and len(pieces[0]) == 1 and bare != pieces[0] and pieces[0].isascii()
        return bool(pieces) and not is_mostly_signs


def parse(text: str) -> list[Term]:
    found = re.findall(_TERM, unicodedata.normalize("NFC", text))
    terms = [
        Term(phrase, bool(star)) if phrase else Term(word.rstrip("*") or word, word.endswith("*"))
        for phrase, star, word in found
    ]
    # A dash or the like between words is not meant.
    return [term for term in terms if term.pieces or len(term.text) > 1] or terms


def spaced(text: str) -> str:
    """In lower case, without accents, and with each character of an unspaced script as a word."""
    return re.sub(f"{UNSPACED}+", _apart, _bare(text))


def spans_of(terms: list[Term], text: str) -> list[tuple[int, int]]:
    """Where the first few terms stand in a text, whatever their case and accents."""
    spelt = _spelt(plain := unaccented(text))
    patterns = (pattern_of(term._replace(text=_spelt(unaccented(term.text)))) for term in terms)
    spans = sorted(match.span() for pattern in patterns for match in islice(re.finditer(pattern, spelt), 20))
    if len(spelt) == len(plain):
        return spans
    places = [place for place, letter in enumerate(plain) for _ in _SPELT.get(letter, letter)]
    return [(places[start], places[end - 1] + 1) for start, end in spans]


def pattern_of(term: Term) -> str:
    """It finds the term in a text that is `unaccented`."""
    if not term.is_indexed:
        return re.escape(unaccented(term.text))
    pieces = [unaccented(piece) for piece in term.pieces]
    end = r"[^\W_]*" if term.is_prefix else "(?![a-z0-9])" * pieces[-1].isascii()
    # Looking behind comes second, as a pattern that starts with a letter is found ten times sooner.
    first = pieces[0] + f"(?<![a-z0-9]{pieces[0]})" * pieces[0].isascii()
    return r"[\W_]*".join([first, *pieces[1:]]) + end


def _bare(text: str) -> str:
    letters = re.sub(ACCENTS, "", unicodedata.normalize("NFD", text.lower()))
    return unicodedata.normalize("NFC", letters).replace("ς", "σ")


def _spelt(plain: str) -> str:
    return plain if plain.isascii() else _TO_SPELL.sub(lambda letter: _SPELT[letter[0]], plain)


def _apart(run: re.Match[str]) -> str:
    return f" {' '.join(run[0])} "


def unaccented(text: str) -> str:
    """In lower case too. It is as long as the text, so that a place in one is a place in the other."""
    if "\x1b" in text:
        text = re.sub(COLOUR, lambda code: " " * len(code[0]), text)
    return (text if text.isascii() else _ACCENTED.sub(lambda one: _fold(one[0]), text)).lower()


def may_hide_words(text: str) -> bool:
    """Whether `unaccented` may do more than lower its case. This is much quicker."""
    return "\x1b" in text if text.isascii() else bool(text.encode(errors="replace").translate(None, _NOT_FOLDED))


@cache
def _fold(letter: str) -> str:
    return bare if len(bare := _bare(letter)) == 1 else letter
