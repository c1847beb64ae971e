"""Count the tokens of text for which no usage was logged. It works offline: the vocabularies ship with Workbench."""

import binascii
import lzma
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import tiktoken

MAX_TOKENIZED_CHARACTERS = 500_000  # tiktoken panics on a run of a million spaces.

_OWN_VOCABULARIES = {
    "o200k_base": re.compile(r"gpt-(5|4o|4\.1|4\.5|oss)|chatgpt|codex|o[134]($|-)"),
    "cl100k_base": re.compile(r"gpt-(4|3\.5)|text-embedding"),
}


class Size(NamedTuple):
    tokens: int
    is_estimated: bool


@cache
def vocabulary_of(model: str | None) -> tuple[str, bool]:
    """The vocabulary to count with, and whether that only approximates the model's own."""
    name = (model or "").strip().lower().rpartition("/")[2]
    own = next((vocabulary for vocabulary, models in _OWN_VOCABULARIES.items() if models.match(name)), None)
    return own or "o200k_base", own is None


def measure(texts: Iterable[str | None], omitted_characters: int, vocabulary: str) -> Size:
    """Text that is gone, or too long to tokenize, is estimated at four characters a token."""
    tokens, characters = 0, max(omitted_characters, 0)
    for text in filter(None, texts):
        if len(text) > MAX_TOKENIZED_CHARACTERS:
            characters += len(text)
        else:
            tokens += len(_encoding(vocabulary).encode_ordinary(text))
    return Size(tokens + (characters + 3) // 4, characters > 0)


@cache
def _encoding(name: str) -> "tiktoken.Encoding":
    import tiktoken
    from tiktoken_ext import openai_public

    def ranks(*_: object, **__: object) -> dict[bytes, int]:
        words = lzma.decompress((Path(__file__).parent / f"tokenizers/{name}.tiktoken.xz").read_bytes()).split()
        return dict(zip(map(binascii.a2b_base64, words[::2]), map(int, words[1::2]), strict=True))

    # tiktoken's own definition, with our files in place of its download. Nothing changes for other users of it.
    define = FunctionType(getattr(openai_public, name).__code__, vars(openai_public) | {"load_tiktoken_bpe": ranks})
    return tiktoken.Encoding(**define())
