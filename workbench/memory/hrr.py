"""Holographic reduced representations, bit for bit as tracedecay and Hermes make them.

tracedecay's vectors are `real` and of unit length. Hermes's are `phase` angles from 0 to 2π.
"""

import re
import string
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Kind = Literal["real", "phase"]
Array = NDArray[Any]

DIMENSIONS: dict[Kind, int] = {"real": 2048, "phase": 1024}
TURN = 2 * np.pi

_EMPTY, _CONTENT, _ENTITY = "__hrr_empty__", "__hrr_role_content__", "__hrr_role_entity__"
_TOKEN = re.compile(r"[\w/:.]+")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_COUNTERS = [count.to_bytes(8, "little") for count in range(DIMENSIONS["real"] // 4)]
_CACHED_ATOMS = 2**14


def bind(a: Array, b: Array, kind: Kind) -> Array:
    """Tie two vectors into one that resembles neither."""
    return np.asarray(a * b if kind == "real" else (a + b) % TURN)


def unbind(bound: Array, key: Array, kind: Kind) -> Array:
    """What was bound to `key`: exactly for phases, and approximately for real vectors."""
    return _unit(bound * key) if kind == "real" else bind(bound, -key, kind)


def bundle(vectors: Sequence[Array] | Array, kind: Kind) -> Array:
    """One vector that resembles each of several."""
    if kind == "phase":
        return np.asarray(np.angle(np.sum([np.exp(1j * vector) for vector in vectors], axis=0)) % TURN)
    total = np.array(vectors[0], np.float64)
    for vector in vectors[1:]:  # One after another, as the order of the sums shows in the last bit.
        total += vector
    return _unit(total / len(vectors))


def tracedecay_vector(content: str, entities: Iterable[str] = ()) -> Array:
    names = sorted({name.strip().translate(_ASCII_LOWER) for name in entities} - {""})
    parts = [
        _real_atom(_CONTENT) * tracedecay_text(content),
        *(_real_atom(_ENTITY) * tracedecay_text(name) for name in names),
    ]
    return bundle(parts, "real")


def tracedecay_text(text: str) -> Array:
    """Order, repetition and single digits are lost."""
    lowered = (token.lower() if token.isascii() else "".join(map(str.lower, token)) for token in _TOKEN.findall(text))
    tokens = sorted({token for token in lowered if len(token.encode(errors="replace")) > 1})
    return bundle([_real_atom(f"text:{token}") for token in tokens], "real") if tokens else _real_atom(f"text:{_EMPTY}")


def hermes_vector(content: str, entities: Iterable[str] = (), dimensions: int = DIMENSIONS["phase"]) -> Array:
    parts = [bind(hermes_text(content, dimensions), phase_atom(_CONTENT, dimensions), "phase")]
    parts += [bind(phase_atom(name.lower(), dimensions), phase_atom(_ENTITY, dimensions), "phase") for name in entities]
    return bundle(parts, "phase")


def hermes_text(text: str, dimensions: int = DIMENSIONS["phase"]) -> Array:
    words = [word for word in (piece.strip(".,!?;:\"'()[]{}") for piece in text.lower().split()) if word]
    return (
        bundle([phase_atom(word, dimensions) for word in words], "phase") if words else phase_atom(_EMPTY, dimensions)
    )


@lru_cache(_CACHED_ATOMS)
def phase_atom(word: str, dimensions: int = DIMENSIONS["phase"]) -> Array:
    digests = b"".join(
        sha256(f"{word}:{count}".encode(errors="replace")).digest() for count in range(-(-dimensions // 16))
    )
    return _frozen(np.frombuffer(digests, "<u2")[:dimensions] * (TURN / 65536))


@lru_cache(_CACHED_ATOMS)
def _real_atom(label: str) -> Array:
    start = label.encode(errors="replace")
    digests = b"".join([sha256(start + counter).digest() for counter in _COUNTERS])
    return _frozen(_unit(np.frombuffer(digests, "<u8") / 2.0**64 * 2 - 1))


def _unit(vector: Array) -> Array:
    length = np.sqrt(np.cumsum(vector * vector)[-1])  # Summed from left to right, unlike NumPy's own norm.
    return vector / length if length else vector


def _frozen(vector: Array) -> Array:
    vector.flags.writeable = False
    return vector


def from_blob(blob: object, kind: Kind) -> Array | None:
    """A stored vector, or None if it cannot be decoded."""
    if not isinstance(blob, bytes) or len(blob) < 8:
        return None
    if kind == "phase":
        is_single = blob.startswith(b"HRR1")
        width, start = (4, 4) if is_single else (8, 0)
    else:
        count, start = int.from_bytes(blob[:8], "little"), 8
        width = {8 * count: 8, 4 * count: 4}.get(len(blob) - 8, 0) if count else 0
    return np.frombuffer(blob, f"<f{width}", offset=start) if width and (len(blob) - start) % width == 0 else None


def to_blob(vector: Array, kind: Kind, *, is_single: bool) -> bytes:
    head = len(vector).to_bytes(8, "little") if kind == "real" else b"HRR1" * is_single
    return head + vector.astype("<f4" if is_single else "<f8").tobytes()
