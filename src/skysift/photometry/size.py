"""The largest size of an outline, corrected for the beam, in pixels and on the sky."""

import math
from typing import NamedTuple

import numpy as np

from skysift.measures.jit import compile_helper
from skysift.measures.resampling import Floats, Mask, Values
from skysift.photometry.aperture import Covariance

#: Widths are measured in this many directions. None is a grid axis or a diagonal, where pixels would tie.
DIRECTION_COUNT = 16
DIRECTION_ANGLES = (np.arange(DIRECTION_COUNT) + 0.5) * np.pi / DIRECTION_COUNT
_COS, _SIN = np.cos(DIRECTION_ANGLES), np.sin(DIRECTION_ANGLES)
#: The profile inside an edge is sampled this many times, at this step in the beam's standard deviations.
_PROFILE_LENGTH, _PROFILE_STEP = 17, 0.25
#: The profile has reached its peak at this fraction of its maximum.
_PEAK_FRACTION = 0.9
#: A lower value at the edge is set by the noise.
_MIN_EDGE_SNR = 2.0
#: A direction's weight in the position angle is its width to this power, so the widest ones determine it.
_ANGLE_WEIGHT_POWER = 8


class SkySizes(NamedTuple):
    """Largest angular sizes, and their position angles from north through east, from 0° to 180°."""

    size_arcsec: Floats
    position_angle_deg: Floats


@compile_helper
def _interpolate_sample(values: Values, x: float, y: float) -> float:
    """Interpolate bilinearly. The result is NaN outside ``values`` and beside a blank."""
    height, width = values.shape
    if not (0 <= x <= width - 1 and 0 <= y <= height - 1):
        return math.nan
    i, j = int(x), int(y)
    right, below = min(i + 1, width - 1), min(j + 1, height - 1)
    upper = values[j, i] + (x - i) * (values[j, right] - values[j, i])
    lower = values[below, i] + (x - i) * (values[below, right] - values[below, i])
    return upper + (y - j) * (lower - upper)


@compile_helper
def _compute_beam_spread(
    values: Values, i: int, j: int, dx: float, dy: float, noise: float, profile: Floats
) -> float:
    """Return how far the beam moved the edge at sample ``(i, j)`` outwards, in units of ``(dx, dy)``.

    That vector is one standard deviation of the beam. The radius at which a point source with the nearest
    peak's brightness would fall to the edge's level is subtracted in quadrature from the peak's distance.
    """
    level = peak = max(np.float64(values[j, i]), _MIN_EDGE_SNR * noise)
    for k in range(_PROFILE_LENGTH):
        profile[k] = _interpolate_sample(values, i - k * _PROFILE_STEP * dx, j - k * _PROFILE_STEP * dy)
        if profile[k] > peak:
            peak = profile[k]
    squared_radius = 2 * math.log(peak / level)
    for k in range(1, _PROFILE_LENGTH):
        if profile[k] >= _PEAK_FRACTION * peak:
            squared_distance = max((k * _PROFILE_STEP) ** 2, squared_radius)
            return math.sqrt(squared_distance) - math.sqrt(squared_distance - squared_radius)
    return 0.0


@compile_helper
def measure_widths(values: Values, mask: Mask, noise: float, beam: Covariance) -> Floats:
    """Return the outline's width in each direction, in samples, without the spread that the beam causes."""
    height, width = mask.shape
    extents, ends = np.empty(2 * DIRECTION_COUNT), np.empty((2 * DIRECTION_COUNT, 2), np.int64)
    for k in range(2 * DIRECTION_COUNT):
        extents[k] = -np.inf
    for j in range(height):
        first, last = width, -1
        for i in range(width):
            if mask[j, i]:
                first, last = min(first, i), i
        for k in range(2 * DIRECTION_COUNT if last >= 0 else 0):
            sign = 1 if k < DIRECTION_COUNT else -1
            cos, sin = sign * _COS[k % DIRECTION_COUNT], sign * _SIN[k % DIRECTION_COUNT]
            i = last if cos > 0 else first
            if i * cos + j * sin > extents[k]:
                extents[k], ends[k, 0], ends[k, 1] = i * cos + j * sin, i, j

    xx, xy, yy = beam
    widths, profile = np.zeros(DIRECTION_COUNT), np.empty(_PROFILE_LENGTH)
    for k in range(2 * DIRECTION_COUNT):
        sign = 1 if k < DIRECTION_COUNT else -1
        cos, sin = sign * _COS[k % DIRECTION_COUNT], sign * _SIN[k % DIRECTION_COUNT]
        sigma = math.sqrt(xx * cos * cos + 2 * xy * cos * sin + yy * sin * sin)
        # From an elliptical beam's centre, this vector reaches its extreme point in the direction.
        dx, dy = (xx * cos + xy * sin) / sigma, (xy * cos + yy * sin) / sigma
        spread = _compute_beam_spread(values, ends[k, 0], ends[k, 1], dx, dy, noise, profile)
        widths[k % DIRECTION_COUNT] += extents[k] - sigma * spread
    for k in range(DIRECTION_COUNT):
        widths[k] = max(widths[k], 0.0)
    return widths


def compute_sky_sizes(widths_pix: Floats, jacobians: Floats) -> SkySizes:
    """Convert each object's widths, of shape ``(n, DIRECTION_COUNT)``, to its size and angle on the sky.

    ``jacobians``, of shape ``(n, 2, 2)``, map pixel offsets to arcseconds east and north. An object of size
    0 has no angle.
    """
    (a, b), (c, d) = jacobians.transpose(1, 2, 0)[..., None]
    # A width is a distance between parallel lines, whose normal transforms with the inverse transpose.
    east, north = d * _COS - c * _SIN, a * _SIN - b * _COS
    squared_norms = east * east + north * north
    widths = widths_pix * abs(a * d - b * c) / np.sqrt(squared_norms)
    sizes = widths.max(axis=1)
    # One factor of the norm makes unit vectors, and the other weights each by the angle that it spans.
    weights = (widths / np.where(sizes > 0, sizes, np.nan)[:, None]) ** _ANGLE_WEIGHT_POWER / squared_norms**2
    doubled = (weights * (north + 1j * east) ** 2).sum(axis=1)
    return SkySizes(sizes, np.angle(doubled, deg=True) / 2 % 180)
