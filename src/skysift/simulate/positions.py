"""Random positions for sources that must not overlap."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

_MAX_ATTEMPTS = 300


def sample_disjoint_positions(
    rng: np.random.Generator,
    extent: NDArray[np.float64],
    radii: NDArray[np.float64],
    is_allowed: Callable[[float, float, float], bool] | None = None,
    spacing: float = 1.0,
) -> NDArray[np.float64]:
    """Return the ``(x, y)`` centres of disjoint discs inside a rectangle; NaN for any that does not fit.

    Parameters
    ----------
    rng
        The source of randomness.
    extent
        The rectangle's width and height. It has a corner at the origin.
    radii
        The discs' radii.
    is_allowed
        Returns whether a disc may lie at the given x and y with the given radius.
    spacing
        Two centres lie at least this many times the sum of their radii apart.
    """
    positions = np.full((len(radii), 2), np.nan)
    # The largest discs are the hardest to fit, so they are positioned first.
    for i in np.argsort(-radii, kind="stable"):
        for _ in range(_MAX_ATTEMPTS if 2 * radii[i] < extent.min() else 0):
            x, y = rng.uniform(radii[i], extent - radii[i])
            overlaps = np.hypot(positions[:, 0] - x, positions[:, 1] - y) < spacing * (radii + radii[i])
            if not overlaps.any() and (is_allowed is None or is_allowed(x, y, radii[i])):
                positions[i] = x, y
                break
    return positions
