"""Contours of a stamp's radio emission, and its object's outline."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from contourpy import contour_generator

from skysift.measures.background import estimate_background_and_noise
lazy from skysift.visualization.stamp_reader import Stamp

#: The lowest level above the background: in units of the noise, or of the peak if there is no noise.
FIRST_LEVEL_SIGMA, FIRST_LEVEL_PEAK_FRACTION = 3.0, 1 / 64
#: Levels double, or grow faster if there would be more than this many.
MAX_LEVEL_COUNT = 6


def choose_contour_levels(stamp: Stamp) -> NDArray[np.float64]:
    """Return a geometric series of levels from 3σ to below the peak. It is empty if the peak is lower."""
    background, noise = estimate_background_and_noise(stamp.pixels, stamp.noise)
    peak = float(np.fmax.reduce(stamp.pixels, axis=None)) - background
    first = FIRST_LEVEL_SIGMA * noise or FIRST_LEVEL_PEAK_FRACTION * peak
    if not 0 < first < peak:
        return np.zeros(0)
    levels = first * max(2, (peak / first) ** (1 / MAX_LEVEL_COUNT)) ** np.arange(MAX_LEVEL_COUNT)
    return background + levels[levels < peak]


def trace_contours(stamp: Stamp, levels: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Return polylines of shape ``(n, 2)``, as fractions of the thumbnail's width from its left and top."""
    return _trace_levels(stamp.pixels, levels, stamp.image.origin)


def trace_outline(stamp: Stamp) -> list[NDArray[np.float64]]:
    """Return the boundary of the candidate's object, as `trace_contours` does. It is empty if unknown."""
    return [] if stamp.mask is None else _trace_levels(stamp.mask, [0.5], stamp.image.origin)


def _trace_levels(values: NDArray[Any], levels: Iterable[float], origin: str) -> list[NDArray[np.float64]]:
    side = len(values)
    if side < 2:
        return []
    x = (np.arange(side) + 0.5) / side
    generator = contour_generator(x, 1 - x if origin == "lower" else x, values)
    return [np.asarray(line) for level in levels for line in generator.lines(level)]
