"""Novelty: how far an object's shape lies from those of the run's other objects.

The population's templates are modelled as one Gaussian. A nearest-neighbour distance would let a small group
of rare objects hide each other, whereas a group barely changes a covariance.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Floats, Indices

#: Records of `skysift.photometry.shape.SHAPE`.
type Shapes = NDArray[Any]

#: A run with fewer objects has no novelty.
MIN_OBJECT_COUNT = 20
#: Objects of this many bits form the population. One of exactly this many counts half, since noise and chance
#: blends take every shape.
_RELIABLE_BITS = 2.5
#: The population is a sample of at most this many objects, so that the time is linear in their number.
_MAX_POPULATION = 4000
#: The model is refitted without the most novel objects, to this fraction of the population.
_ORDINARY_FRACTION, _REFIT_COUNT = 0.9, 2
#: Added to the variance in every direction, as a fraction of the total variance.
_RIDGE = 1e-3
#: A template holds the square root of the weights, so this compares their power 0.75.
_TEMPLATE_POWER = 1.5
_BLOCK_ROWS = 4096


def compute_novelty(shapes: Shapes) -> Floats:
    """Return each object's novelty, scaled so that the population's median is 1.

    All are NaN if there are fewer than `MIN_OBJECT_COUNT`, or none has any structure.
    """
    if len(shapes) < MIN_OBJECT_COUNT or not shapes["structure_bits"].any():
        return np.full(len(shapes), np.nan)
    population, weights = select_population(shapes), _compute_weights(shapes)
    parts = _split_by_parity(shapes["template"][population])
    is_ordinary = np.ones(len(population), bool)
    for _ in range(_REFIT_COUNT):
        novelty = (
            _GaussianModel(parts[:, is_ordinary]).compute_distances(parts, is_ordinary) * weights[population]
        )
        is_ordinary = novelty <= np.quantile(novelty, _ORDINARY_FRACTION)
    model, is_fitted = _GaussianModel(parts[:, is_ordinary]), np.zeros(len(shapes), bool)
    is_fitted[population[is_ordinary]] = True
    for start in range(0, len(shapes), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        weights[block] *= model.compute_distances(
            _split_by_parity(shapes["template"][block]), is_fitted[block]
        )
    positive = weights[population][weights[population] > 0]
    return weights / np.median(positive) if len(positive) else weights


def assign_row_novelty(novelty: Floats, object_indices: Indices, complexity: Floats) -> Floats:
    """Give each row its object's novelty. One with no object, at index -1, has 0, and an unscored one NaN."""
    values = np.append(novelty, np.nan if np.isnan(novelty).all() else 0)[object_indices]
    return np.where(np.isnan(complexity), np.nan, values)


def select_reliable_objects(shapes: Shapes) -> Indices:
    """Return the objects with significant structure, filled up to `MIN_OBJECT_COUNT` with the next best."""
    order = np.argsort(-shapes["structure_bits"], kind="stable")
    return order[: max(np.count_nonzero(shapes["structure_bits"] >= _RELIABLE_BITS), MIN_OBJECT_COUNT)]


def select_population(shapes: Shapes) -> Indices:
    """Return an even sample of the reliable objects, of bounded size."""
    reliable = select_reliable_objects(shapes)
    return reliable[:: len(reliable) // _MAX_POPULATION + 1]


def _compute_weights(shapes: Shapes) -> Floats:
    """Return how much a difference in shape counts, since a template has neither a size nor a significance.

    Only the beams across an object can resolve its shape in two dimensions. One that is sparse or in many
    islands is more often a chance grouping. Noise, points and artefacts have few bits or none.
    """
    cohesion = shapes["area"] / shapes["radius"] ** 2 / shapes["island_count"] ** 2
    bits = shapes["structure_bits"].astype(float)
    return shapes["width"] * cohesion**0.25 * bits / (bits + _RELIABLE_BITS)


def _split_by_parity(templates: NDArray[np.uint8]) -> Floats:
    """Return the parts of each template that are even or odd in x and y, with shape ``(4, n, cells / 4)``.

    A flip changes only the parts' signs. The first is even in both.
    """
    values = (np.arange(256.0) ** _TEMPLATE_POWER)[templates]
    values /= np.sum(templates.astype(float) ** 2, axis=(1, 2), keepdims=True) ** (_TEMPLATE_POWER / 2)
    half = templates.shape[1] // 2
    top, bottom = values[:, :half], values[:, : half - 1 : -1]
    parts = [
        rows[..., :half] + sign * rows[..., : half - 1 : -1]
        for rows in (top + bottom, top - bottom)
        for sign in (1, -1)
    ]
    return np.reshape(parts, (4, len(templates), half * half))


class _GaussianModel:
    """The distribution of templates and their flips, in which the four parity parts are independent."""

    def __init__(self, parts: Floats) -> None:
        self._count = parts.shape[1]
        self._mean = np.zeros_like(parts[:, :1])
        self._mean[0] = parts[0].mean(axis=0)
        centred = parts - self._mean
        variances, axes = np.linalg.eigh(centred.mT @ centred / self._count)
        # The constant keeps a population of identical templates finite.
        self._whitening = axes / np.sqrt(variances + _RIDGE * variances.sum() + 1e-9)[:, None]

    def compute_distances(self, parts: Floats, is_fitted: NDArray[np.bool_]) -> Floats:
        """Return Mahalanobis distances. That of a fitted object is from the model of the others."""
        whitened = (parts - self._mean) @ self._whitening
        squared = np.vecdot(whitened, whitened)
        # The Sherman-Morrison formula. Without it, in a small run every object would predict itself.
        return np.sqrt(np.sum(squared / (1 - is_fitted * squared / self._count), axis=0))
