"""A 2-D layout of the objects, in which similar ones lie together, and its reduction to a grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Floats, Indices
from skysift.ranking.features import Features


class Bounds(NamedTuple):
    """A rectangle of the layout. It includes its left and top edges only."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    def contains_positions(self, positions: Floats) -> NDArray[np.bool_]:
        x, y = positions.T
        return (x >= self.left) & (x < self.right) & (y >= self.top) & (y < self.bottom)


class GridCells(NamedTuple):
    """A grid's occupied cells: each one's row-major number, object count, best object and mean priority."""

    numbers: Indices
    counts: Indices
    representatives: Indices
    mean_priorities: Floats


def compute_layout(features: Features) -> Floats:
    """Return each object's ``(x, y)`` between 0 and 1: its quantile along the first two principal components.

    Quantiles spread the objects evenly, where the components themselves would put most in a few cells.
    """
    if not len(features):
        return np.empty((0, 2))
    centred = features - features.mean(axis=0, dtype=float)
    projections = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, [-1, -2]]
    # An eigenvector's sign is arbitrary, so the longer tail is put at the high end.
    projections *= np.where((projections**3).sum(axis=0) < 0, -1, 1)
    return (projections.argsort(axis=0, kind="stable").argsort(axis=0) + 0.5) / len(features)


def bin_layout(positions: Floats, priorities: Floats, bounds: Bounds, shape: tuple[int, int]) -> GridCells:
    """Divide ``bounds`` into ``(rows, columns)`` cells, each shown by its object of highest priority."""
    inside = np.flatnonzero(bounds.contains_positions(positions))
    inside = inside[np.argsort(-priorities[inside], kind="stable")]
    fractions = (positions[inside] - bounds[:2]) / np.subtract(bounds[2:], bounds[:2])
    columns, rows = (fractions * shape[::-1]).astype(np.intp).T
    cells = np.ravel_multi_index((rows, columns), shape, mode="clip")
    numbers, first_indices, counts = np.unique(cells, return_index=True, return_counts=True)
    return GridCells(
        numbers, counts, inside[first_indices], np.bincount(cells, priorities[inside])[numbers] / counts
    )
