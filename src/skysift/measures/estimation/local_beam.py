"""The beam as a function of position."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
lazy from scipy.spatial import KDTree

from skysift.coordinates.beam import PixelBeam
from skysift.measures.estimation.beam import MIN_CALIBRATOR_COUNT, matches_correlation
from skysift.measures.estimation.covariance import (
    compute_mean_fwhm,
    compute_relative_widths,
    compute_shape_distance,
    get_covariances,
    make_covariance,
    to_pixel_beam,
)
from skysift.measures.estimation.noise_correlation import estimate_noise_correlation
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import Floats, Mask, Records, Values

#: A calibrator is compared with this many of its nearest neighbours.
_NEIGHBOUR_COUNT = 12
#: The half-width, in the source's widths, of the box in which the noise's autocorrelation is measured.
_CORRELATION_RADIUS = 10


@dataclass(frozen=True)
class BeamField:
    """The nominal beam's covariance on a grid of ``nodes`` that spans an image from corner to corner."""

    nodes: Floats
    shape: tuple[int, int]

    @classmethod
    def from_beam(cls, beam: PixelBeam, shape: tuple[int, int]) -> Self:
        """Return a field that is the same everywhere."""
        return cls(_make_single_node(beam), shape)

    def get_covariances(self, x: Floats, y: Floats) -> Floats:
        """Interpolate the beam at pixel positions."""
        rows, columns, _ = self.nodes.shape
        if rows == columns == 1:
            return self.nodes[0].repeat(len(x), axis=0)
        j = np.clip(y * (rows - 1) / max(self.shape[0] - 1, 1), 0, rows - 1 - 1e-9)
        i = np.clip(x * (columns - 1) / max(self.shape[1] - 1, 1), 0, columns - 1 - 1e-9)
        top, left = j.astype(np.intp), i.astype(np.intp)
        down, across = (j - top)[:, None], (i - left)[:, None]
        upper = self.nodes[top, left] * (1 - across) + self.nodes[top, left + 1] * across
        lower = self.nodes[top + 1, left] * (1 - across) + self.nodes[top + 1, left + 1] * across
        return upper * (1 - down) + lower * down

    @property
    def central(self) -> Floats:
        """The beam at the image's centre."""
        return self.nodes[len(self.nodes) // 2, self.nodes.shape[1] // 2]

    @cached_property
    def central_beam(self) -> PixelBeam:
        return to_pixel_beam(self.central)


@lru_cache(maxsize=256)  # The cutouts of a survey share their beam.
def _make_single_node(beam: PixelBeam) -> Floats:
    return make_covariance(*beam)[None, None]


def may_be_instrumental(
    values: Values, fits: Records, nominal: Floats, parameters: StructureParameters
) -> Mask:
    """Return which calibrators have a shape that the telescope could have given an unresolved source.

    That is one smeared along a single direction, or one that the noise around it shares.
    """
    shapes = get_covariances(fits)
    is_possible = compute_relative_widths(shapes, nominal)[0] < math.sqrt(parameters.beam_tolerance)
    for index in np.flatnonzero(~is_possible):
        radius = math.ceil(
            _CORRELATION_RADIUS * min(compute_mean_fwhm(shapes[index]), 2 * compute_mean_fwhm(nominal[index]))
        )
        x, y = round(fits["x"][index]), round(fits["y"][index])
        box = values[None, max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
        correlation = estimate_noise_correlation(box / np.float32(fits["noise"][index]))
        is_possible[index] = correlation is not None and matches_correlation(shapes[index], correlation)
    return is_possible


class LocalBeam:
    """The nominal beam, corrected wherever neighbouring calibrators share another shape."""

    def __init__(self, nominal: BeamField, calibrators: Records, parameters: StructureParameters) -> None:
        self.nominal, self._tree = nominal, None
        if len(calibrators) < MIN_CALIBRATOR_COUNT:
            return
        positions, self._shapes = np.c_[calibrators["x"], calibrators["y"]], get_covariances(calibrators)
        self._tree = KDTree(positions)
        neighbours = self._tree.query(positions, min(_NEIGHBOUR_COUNT, len(positions)))[1]
        distances = compute_shape_distance(self._shapes[neighbours], self._shapes[:, None])
        self._is_shared = (distances < parameters.beam_tolerance**0.7).sum(axis=1) >= MIN_CALIBRATOR_COUNT

    def select_covariances(self, x: Floats, y: Floats, fits: Records) -> Floats:
        """Return, of the beams that hold near each position, the one that best explains the fit there.

        At a seam between two beams either may hold, so the choice needs the source's own shape.
        """
        nominal = self.nominal.get_covariances(x, y)
        if self._tree is None or not len(x):
            return nominal
        neighbours = self._tree.query(np.c_[x, y], MIN_CALIBRATOR_COUNT)[1]
        corrected = np.where(self._is_shared[neighbours, None], self._shapes[neighbours], nominal[:, None])
        options = np.concatenate([nominal[:, None], corrected], axis=1)
        widths = np.maximum(compute_relative_widths(get_covariances(fits)[:, None], options)[1], 1)
        return options[np.arange(len(x)), widths.argmin(axis=1)]
