"""Local background and noise, at any scale.

Noise and sidelobes are as negative as they are positive, and real emission is not. So the noise is the root
mean square of the negative pixels nearby: no source can raise it, however large, and any artefact does.
"""

import math

import numpy as np

from skysift.measures.jit import compile_helper, compile_kernel
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import (
    TRUNCATE,
    Values,
    apply_gaussian_filter,
    find_above,
    smooth_and_decimate,
    upsample_bilinear,
)

#: Resolution elements between the samples on which windows are computed, and the width pooled into each.
_SPACING, _POOLING = 1.7, 0.55
#: A pooled sample this many standard deviations from the local mean does not move the background further.
_BACKGROUND_CLIP, _BACKGROUND_ITERATIONS = 1.5, 3
#: A smaller fraction of negative pixels than this means that emission hides the noise.
_MIN_NEGATIVE_FRACTION = 0.45
#: A faint pedestal hides the shallowest negative pixels and lifts the rest, so at the beam's scale
#: the hidden ones stand for this multiple of the noise.
PEDESTAL_FACTOR = 1.14


def get_context_radius(parameters: StructureParameters) -> float:
    """Return the resolution elements beyond which a pixel affects neither the background nor the noise."""
    windows = _BACKGROUND_ITERATIONS * parameters.background_window + parameters.noise_window
    return TRUNCATE * windows + 2 * _SPACING * (TRUNCATE * _POOLING + 2.5)


@compile_helper
def _get_grid_spacing(resolution: float) -> int:
    return int(_SPACING * resolution + 1)


def estimate_background(
    values: Values,
    cy: float,
    cx: float,
    resolution: float,
    expected_noise: float,
    parameters: StructureParameters,
) -> tuple[Values, Values]:
    """Return the level of each sample's surroundings, and the coarse valid fraction for `estimate_noise`.

    ``resolution`` is the FWHM in samples.
    """
    # NumPy allocates large arrays on huge pages, which Numba does not, and so spares most page faults.
    work = np.empty(values.shape, np.float32)
    return work, _estimate_background(
        values, work, cy, cx, resolution, expected_noise, parameters.background_window
    )


@compile_kernel
def compute_valid_fraction(values: Values, work: Values, cy: float, cx: float, resolution: float) -> Values:
    """Return the fraction of the samples that are not blank, on the coarse grid of this ``resolution``."""
    ratio = _get_grid_spacing(resolution)
    for j in range(values.shape[0]):
        for i in range(values.shape[1]):
            work[j, i] = values[j, i] == values[j, i]
    return smooth_and_decimate(work, cy, cx, ratio, _POOLING * ratio)[0]


@compile_kernel
def _estimate_background(
    values: Values, out: Values, cy: float, cx: float, resolution: float, expected_noise: float, window: float
) -> Values:
    ratio, valid = _get_grid_spacing(resolution), compute_valid_fraction(values, out, cy, cx, resolution)
    pooled, y, x = smooth_and_decimate(values, cy, cx, ratio, _POOLING * ratio)
    window *= resolution / ratio
    weight, limit = apply_gaussian_filter(valid, window), np.float32(_BACKGROUND_CLIP * expected_noise)
    (rows, columns), clipped, level = pooled.shape, pooled, np.empty(pooled.shape, np.float32)
    for _ in range(_BACKGROUND_ITERATIONS):
        means, clipped = apply_gaussian_filter(clipped, window), np.empty(pooled.shape, np.float32)
        for j in range(rows):
            for i in range(columns):
                means[j, i] /= weight[j, i] + np.float32(1e-4)
                level[j, i] = means[j, i]
        for j in range(rows):
            # On the crest of bright, smooth emission a mean is too low by half the window's variance times
            # the curvature. Faint emission is left uncorrected, to be detected.
            for i in range(find_above(means[j], 0 * j, limit + limit), columns):
                mean = means[j, i]
                if mean > 2 * limit:
                    down = means[j - 1, i] + means[j + 1, i] - 2 * mean if 0 < j < rows - 1 else 0.0
                    across = means[j, i - 1] + means[j, i + 1] - 2 * mean if 0 < i < columns - 1 else 0.0
                    level[j, i] -= 0.45 * window**2 * min(mean / limit / 2 - 1, 1.0) * min(down + across, 0.0)
            for i in range(columns):
                low, high = (level[j, i] - limit) * valid[j, i], (level[j, i] + limit) * valid[j, i]
                clipped[j, i] = low if pooled[j, i] < low else high if pooled[j, i] > high else pooled[j, i]
    upsample_bilinear(level, out, cy, cx, y, x, ratio)
    return valid


@compile_helper
def compute_excess(value: np.float32, background: np.float32) -> np.float32:
    """Return how far a value stands out both from zero and from its surroundings, with its sign.

    Neither a pedestal nor a bowl has any excess, and nor has the empty sky beside one.
    """
    zero = np.float32(0)
    above = value - (background if background > 0 else zero)
    below = value - (background if background < 0 else zero)
    return above if above > 0 else below if below < 0 else zero


def estimate_noise(
    values: Values,
    background: Values,
    valid: Values,
    cy: float,
    cx: float,
    resolution: float,
    expected_noise: float,
    min_noise: float,
    parameters: StructureParameters,
) -> Values:
    """Return the noise at each sample. ``expected_noise`` is assumed where emission hides it."""
    windows = parameters.noise_window, parameters.sidelobe_window, parameters.sidelobe_tolerance
    work = np.empty(values.shape, np.float32)
    return _estimate_noise(
        values, background, valid, work, cy, cx, resolution, expected_noise, min_noise, *windows
    )


@compile_kernel
def _estimate_noise(
    values: Values,
    background: Values,
    valid: Values,
    work: Values,
    cy: float,
    cx: float,
    resolution: float,
    expected_noise: float,
    min_noise: float,
    far: float,
    near: float,
    tolerance: float,
) -> Values:
    (height, width), ratio, zero = values.shape, _get_grid_spacing(resolution), np.float32(0)
    for j in range(height):
        for i in range(width):
            depth = compute_excess(values[j, i], background[j, i])
            work[j, i] = depth * depth if depth < 0 else zero
    squares, y, x = smooth_and_decimate(work, cy, cx, ratio, _POOLING * ratio)
    for j in range(height):
        for i in range(width):
            work[j, i] = work[j, i] > 0
    fractions = smooth_and_decimate(work, cy, cx, ratio, _POOLING * ratio)[0]
    far, near = far * resolution / ratio, near * resolution / ratio
    valid = apply_gaussian_filter(valid, far)
    noise, fraction = apply_gaussian_filter(squares, far), apply_gaussian_filter(fractions, far)
    near_squares, near_fraction = apply_gaussian_filter(squares, near), apply_gaussian_filter(fractions, near)
    expected, floor = np.float32(expected_noise**2), np.float32(min_noise**2)
    for j in range(noise.shape[0]):
        for i in range(noise.shape[1]):
            # Negative pixels that emission has hidden are taken to have had the expected noise.
            hidden = np.float32(_MIN_NEGATIVE_FRACTION) * valid[j, i] - fraction[j, i]
            hidden = (hidden if hidden > 0 else zero) + np.float32(0.02) * valid[j, i] + np.float32(1e-4)
            variance = (noise[j, i] + hidden * expected) / (fraction[j, i] + hidden)
            sidelobes = near_squares[j, i] / (
                (near_fraction[j, i] + np.float32(0.05)) * np.float32(tolerance**2)
            )
            variance = variance if variance > sidelobes else sidelobes
            noise[j, i] = math.sqrt(variance if variance > floor else floor)
    return upsample_bilinear(noise, work, cy, cx, y, x, ratio)
