"""The vector space in which objects are compared: for look-alikes, relevance and the population map."""

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Floats, Indices
from skysift.ranking.novelty import Shapes, select_population

type Features = NDArray[np.float32]

#: These features are compared by their logarithm, after adding an offset that is about their noise.
_LOG_OFFSETS = {
    "structure_bits": 1.0, "peak_snr": 1.0, "island_count": 1.0, "radius": 0.0, "width": 0.0,
    "area": 0.0, "uniformity": 0.1, "bend": 0.05, "skewness": 0.3, "kurtosis": 1.0, "peak_offset": 0.3,
    "axial_gradient": 0.5,
}  # fmt: skip
#: A template is reduced to this many cosine frequencies along each axis.
FREQUENCY_COUNT = 6
#: The total variance of the template's coefficients, and that of the novelty, where each scalar's is 1.
_TEMPLATE_VARIANCE, _NOVELTY_VARIANCE = 12.0, 4.0
_CLIP_SIGMA = 4.0


def embed_shapes(shapes: Shapes, novelty: Floats) -> Features:
    """Return a vector for each object, unchanged by flips. The population's total variance is about 1."""
    if not len(shapes):
        return np.empty((0, 2), np.float32)
    population = select_population(shapes)
    scalars = np.column_stack(
        [np.log(shapes[name] + np.float32(offset)) for name, offset in _LOG_OFFSETS.items()]
        + [
            np.log(shapes["width"] / shapes["radius"]),
            np.log(np.nan_to_num(novelty, nan=1) + 0.2, dtype="f4"),
        ]
    )
    scalars -= scalars[population].mean(axis=0)
    scalars = (scalars / (scalars[population].std(axis=0) + 0.01)).clip(-_CLIP_SIGMA, _CLIP_SIGMA)
    scalars[:, -1] *= _NOVELTY_VARIANCE**0.5
    coefficients = compute_cosine_coefficients(shapes["template"])
    coefficients -= coefficients[population].mean(axis=0)
    coefficients *= np.sqrt(_TEMPLATE_VARIANCE / (coefficients[population].var(axis=0).sum() + 1e-3))
    total_variance = scalars.shape[1] - 1 + _NOVELTY_VARIANCE + _TEMPLATE_VARIANCE
    return np.hstack([scalars, coefficients], dtype=np.float32) / np.float32(total_variance**0.5)


def compute_cosine_coefficients(templates: NDArray[np.uint8]) -> Features:
    """Return the lowest frequencies of each template. The odd ones, which a flip negates, are unsigned."""
    side, frequencies = templates.shape[1], np.arange(FREQUENCY_COUNT)
    cosines = np.cos(np.pi * frequencies[:, None] * (np.arange(side) + 0.5) / side)
    basis = np.kron(cosines, cosines)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    values = templates.reshape(len(templates), side * side).astype(np.float32)
    coefficients = values @ basis.T.astype(np.float32) / np.sqrt(np.vecdot(values, values))[:, None]
    is_odd = ((frequencies[:, None] | frequencies) & 1).astype(bool).ravel()
    return np.where(is_odd, abs(coefficients), coefficients)


def compute_squared_distances(rows: Features, centres: Features) -> Features:
    """Return the squared distance between each row and each centre."""
    distances = rows @ (-2 * centres.T)
    distances += np.vecdot(rows, rows)[:, None]
    distances += np.vecdot(centres, centres)
    return distances


def find_nearest_neighbours(features: Features, index: int, count: int) -> Indices:
    """Return the indices of the ``count`` objects nearest to object ``index``, nearest first."""
    order = np.argsort(compute_squared_distances(features, features[[index]])[:, 0], kind="stable")
    return order[order != index][:count]
