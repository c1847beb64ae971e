"""Principal components, for a map of vectors."""

from typing import Any, NamedTuple

import numpy as np

from workbench.memory.hrr import Array, Kind
from workbench.memory.vectors import as_vectors, features

_BLOCK_ROWS = 4096
_DIRECT_SIZE = 512


class Projection(NamedTuple):
    points: Array  # One row for each vector, in the vectors' own units.
    explained: Array  # Each axis's share of all the variance.


def project(data: Any, components: int = 2, kind: Kind | None = None) -> Projection:
    """The leading axes of an exact PCA. Phases are first placed on the unit circle."""
    matrix, kind = as_vectors(data, kind)
    rows = features(matrix, kind) if kind == "phase" else matrix
    points, explained = np.zeros((len(rows), components)), np.zeros(components)
    if len(rows) < 2:
        return Projection(points, explained)
    mean = rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)
    if is_tall := len(rows) > rows.shape[1]:
        scatter = np.zeros((rows.shape[1],) * 2)
        for top in range(0, len(rows), _BLOCK_ROWS):
            block = rows[top : top + _BLOCK_ROWS] - mean
            scatter += block.T @ block
    else:
        centred = rows.astype(np.float64) - mean
        scatter = centred @ centred.T
    if (total := np.trace(scatter)) <= 0:
        return Projection(points, explained)
    values, axes = _leading(scatter, components)
    values, axes = np.maximum(values, 0), axes.astype(rows.dtype if is_tall else np.float64)
    scores = rows @ axes - mean @ axes if is_tall else axes * np.sqrt(values)
    # The sign of an axis is arbitrary, so the furthest point is put on its positive side.
    points[:, : len(values)] = scores * np.sign(scores[np.abs(scores).argmax(axis=0), range(len(values))])
    explained[: len(values)] = values / total
    return Projection(points, explained)


def _leading(scatter: Array, count: int) -> tuple[Array, Array]:
    """The largest eigenvalues with their vectors, from a Krylov space that grows until they no longer move.

    NumPy can only find all of them, which takes longer than all the rest of a projection.
    """
    size, step = len(scatter), count + 2
    basis = images = np.empty((size, 0))
    fresh = np.random.default_rng(0).standard_normal((size, step))
    while size > _DIRECT_SIZE and basis.shape[1] < size // 2:
        for _ in range(2):
            fresh = np.linalg.qr(fresh - basis @ (basis.T @ fresh))[0]
        image = scatter @ fresh
        basis, images, fresh = np.hstack([basis, fresh]), np.hstack([images, image]), image
        if basis.shape[1] % (12 * step) == 0:
            values, mixes = np.linalg.eigh(basis.T @ images)
            values, mixes = values[::-1][:count], mixes[:, ::-1][:, :count]
            if np.abs(images @ mixes - basis @ mixes * values).max() < 1e-10 * values[0]:
                return values, basis @ mixes
    values, axes = np.linalg.eigh(scatter)
    return values[::-1][:count], axes[:, ::-1][:, :count]
