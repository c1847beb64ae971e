"""Similarity between vectors: the cosine for real ones, and the mean cosine of the differences for phases."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from workbench.errors import UsageError
from workbench.memory.hrr import TURN, Array, Kind, hermes_vector, tracedecay_vector

MAX_PAIRS = 50_000_000

_TILE = 2048
_SPARSE_SHARE = 1 / 256  # With more of a tile left to check, multiplying all of it is quicker.
_SLACK = 1e-4  # Far above the rounding of a sum in single precision.


class Pairs(NamedTuple):
    """Row numbers, with `a` below `b`, and most similar first."""

    a: Array
    b: Array
    similarity: Array


def as_vectors(data: Any, kind: Kind | None = None) -> tuple[Array, Kind]:
    """A matrix and its kind, from an array, texts, or a frame with a `vector` or `content` column.

    Unless told, angles from 0 to 2π that average about π are taken as phases, and all else as real.
    """
    if hasattr(data, "columns"):
        data = next((data[name] for name in ("vector", "content") if name in data.columns), data)
    if hasattr(data, "to_numpy"):
        data = data.to_numpy()
    if len(data) and isinstance(data[0], str):
        encode = hermes_vector if kind == "phase" else tracedecay_vector
        return np.array([encode(text or "") for text in data], np.float32), kind or "real"
    try:
        matrix = np.asarray(list(data) if getattr(data, "dtype", None) == np.dtype(object) else data)
        matrix = matrix if matrix.dtype in (np.float32, np.float64) else matrix.astype(np.float64)
    except (ValueError, TypeError):
        raise UsageError("The vectors must be numbers, and all of one length.") from None
    matrix = matrix.reshape(0, 1) if not len(matrix) else np.atleast_2d(matrix)
    if matrix.ndim != 2 or not np.isfinite(matrix.sum(axis=1)).all():
        raise UsageError("Give one vector a row, with no missing or infinite number.")
    first = matrix[:256]
    is_phase = first.size >= 64 and first.min() >= 0 and first.max() <= TURN + 1e-6 and abs(first.mean() - np.pi) < 0.7
    return matrix, kind or ("phase" if is_phase else "real")


def features(matrix: Array, kind: Kind) -> Array:
    """Rows whose dot product is their similarity. Unit vectors come back as they are, without a copy."""
    if kind == "phase":
        both = np.empty((len(matrix), 2 * (width := matrix.shape[1])), matrix.dtype)
        np.cos(matrix, out=both[:, :width])
        np.sin(matrix, out=both[:, width:])
        both /= np.sqrt(width)
        return both
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    if np.allclose(lengths, 1, rtol=0, atol=64 * np.finfo(matrix.dtype).eps):
        return matrix
    return matrix / np.where(lengths > 0, lengths, 1)[:, None]


def similarity(a: Any, b: Any, kind: Kind | None = None) -> Any:
    """A number for two vectors or texts, and otherwise a matrix."""
    left, kind = as_vectors([a] if isinstance(a, str) else a, kind)
    right, _ = as_vectors([b] if isinstance(b, str) else b, kind)
    if left.shape[1] != right.shape[1]:
        raise UsageError(f"Vectors of {left.shape[1]} and {right.shape[1]} numbers cannot be compared.")
    scores = features(left, kind) @ features(right, kind).T
    return float(scores[0, 0]) if scores.size == 1 else scores


def nearest(data: Any, query: Any, count: int = 10, kind: Kind | None = None) -> tuple[Array, Array]:
    """The numbers of the rows that are most like a vector or text, and their similarities."""
    matrix, kind = as_vectors(data, kind)
    scores = np.ravel(similarity(matrix, query, kind)) if len(matrix) else np.empty(0)
    best = np.argsort(-scores, kind="stable")[:count]
    return best, scores[best]


def similar_pairs(data: Any, threshold: float = 0.85, kind: Kind | None = None, *, most: int | None = None) -> Pairs:
    """Exactly the pairs of rows that are at least this similar.

    Args:
        most: Keep only a few of the best pairs of a row that has very many, at least this many.
    """
    check_threshold(threshold)
    rows = features(*as_vectors(data, kind))
    found, count = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, rows.dtype))], 0
    for tile in _tiles(rows, min(threshold, 1 - 16 * float(np.finfo(rows.dtype).eps)), most):
        found.append(tile)
        if (count := count + len(tile[0])) > MAX_PAIRS:
            raise UsageError(f"Over {MAX_PAIRS:,} pairs are that similar. Raise the threshold.")
    a, b, scores = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((b, a, -scores))
    return Pairs(a[order], b[order], np.minimum(scores[order], 1))


def check_threshold(threshold: float) -> None:
    if not -1 <= threshold <= 1:
        raise UsageError(f"A threshold must be from -1 to 1, not {threshold}.")


def _tiles(rows: Array, threshold: float, most: int | None) -> Iterator[tuple[Array, Array, Array]]:
    """Unit vectors are this similar only if they are close, and so close in their first numbers alone.

    One product over those numbers rules out nearly all pairs, and never a true one.
    """
    width = int(rows.shape[1] * (1 - threshold) * 1.6) + 32
    heads = rows[:, :width].astype(np.float32) if width < 0.6 * rows.shape[1] else None
    if heads is not None:
        # With these two more columns, a dot product is minus half of the squared distance.
        half = -0.5 * np.einsum("ij,ij->i", heads, heads)[:, None]
        heads = np.hstack([heads, half, np.ones_like(half)])
    for top in range(0, len(rows), _TILE):
        block = rows[top : top + _TILE]
        swapped = None if heads is None else heads[top : top + _TILE, [*range(width), width + 1, width]]
        for left in range(top, len(rows), _TILE):
            other = rows[left : left + _TILE]
            if heads is not None and swapped is not None:
                close = np.flatnonzero(swapped @ heads[left : left + _TILE].T >= threshold - 1 - _SLACK)
                if len(close) <= _SPARSE_SHARE * _TILE**2:
                    a, b = np.divmod(close, len(other))
                    a, b = a[keep := a + top < b + left], b[keep]
                    scores = np.einsum("ij,ij->i", block[a], other[b])
                    yield a[keep := scores >= threshold] + top, b[keep] + left, scores[keep]
                    continue
            scores = block @ other.T
            if top == left:
                scores[np.tril_indices(len(block))] = -2
            is_kept = scores >= threshold
            if most and most < len(other) and np.count_nonzero(is_kept) > most * len(block):
                best = np.zeros_like(is_kept)
                np.put_along_axis(best, np.argpartition(scores, -most, axis=1)[:, -most:], True, axis=1)
                is_kept &= best
            a, b = np.nonzero(is_kept)
            yield a + top, b + left, scores[a, b]
