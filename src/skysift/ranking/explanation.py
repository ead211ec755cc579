"""Why an object is unusual: its nearest ordinary neighbours, and the emission that they do not predict."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import ndimage

from skysift.array_types import Floats, Indices
from skysift.ranking.novelty import Shapes, select_population

_NEIGHBOUR_COUNT = 4
_FLIPS = (np.s_[:, :], np.s_[::-1, :], np.s_[:, ::-1], np.s_[::-1, ::-1])
#: An ordinary object's novelty is at most this quantile of the population's.
_ORDINARY_QUANTILE = 0.75


class Explanation(NamedTuple):
    """An object beside the ordinary objects that are most like it.

    Attributes
    ----------
    neighbours
        Their indices, nearest first.
    observed, predicted
        The object's template, and the mean of the neighbours', each flipped to match it. Both sum to 1.
    angle
        That of the templates' x axis in the object's image, in radians.
    """

    neighbours: Indices
    observed: Floats
    predicted: Floats
    angle: float

    @property
    def unexplained(self) -> Floats:
        """The excess of ``observed``. Its sum is the fraction that the neighbours do not predict."""
        return np.maximum(self.observed - self.predicted, 0)

    def render_templates(self, side_pix: int) -> list[Floats]:
        """Return ``observed``, ``predicted`` and ``unexplained``, enlarged and oriented as the image is."""
        side = len(self.observed)
        offsets = np.linspace(-side / 2, side / 2, side_pix)
        points = (offsets + 1j * offsets[:, None]) * np.exp(-1j * self.angle) + (side - 1) / 2 * (1 + 1j)
        return [
            ndimage.map_coordinates(template, [points.imag, points.real], mode="grid-constant").clip(0)
            for template in (self.observed, self.predicted, self.unexplained)
        ]


def explain_novelty(shapes: Shapes, novelty: Floats, index: int) -> Explanation | None:
    """Return the explanation for object ``index``, or None if the run has no novelty."""
    population = select_population(shapes)
    is_ordinary = novelty[population] <= np.quantile(novelty[population], _ORDINARY_QUANTILE)
    ordinary = population[is_ordinary & (population != index)]
    if not len(ordinary):
        return None
    template, others = shapes["template"][index], shapes["template"][ordinary].astype(np.float32)
    # A template is the square root of the weights, so this product is the Bhattacharyya coefficient.
    vectors = others.reshape(len(others), -1)
    overlaps = vectors @ np.array([template[flip].ravel() for flip in _FLIPS]).T
    overlaps /= np.sqrt(np.vecdot(vectors, vectors))[:, None]
    nearest = np.argsort(-overlaps.max(axis=1), kind="stable")[:_NEIGHBOUR_COUNT]
    predicted = np.mean(
        [_normalise_template(others[i][_FLIPS[overlaps[i].argmax()]]) for i in nearest], axis=0
    )
    return Explanation(
        ordinary[nearest], _normalise_template(template), predicted, float(shapes["angle"][index])
    )


def _normalise_template(template: ArrayLike) -> Floats:
    weights = np.square(template, dtype=float)
    return weights / weights.sum()
