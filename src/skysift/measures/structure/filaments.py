"""Thin, faint lines, which round filters lose in the noise: tails, relics and the rims of shells."""

import math
from functools import lru_cache

import numpy as np

from skysift.measures.estimation.background import compute_excess, compute_valid_fraction, estimate_noise
from skysift.measures.jit import compile_kernel
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import Indices, Values, sum_shifted

_DIRECTION_COUNT = 8
#: Standard deviations, in resolution elements, across the line and across the troughs beside it.
_LINE_WIDTH, _TROUGH_WIDTH = 0.4, 1.3
#: A filter covers many samples, so its noise needs a window this many times wider than usual.
_WINDOW_FACTOR = 2.0
#: A filter of unit norm multiplies the noise of the cells by about this factor.
_NOISE_GAIN = 1.3


def compute_filament_snr(
    excess: Values, values: Values, cy: float, cx: float, resolution: float, parameters: StructureParameters
) -> Values:
    """Return the best signal-to-noise ratio along any direction. ``values`` shows the blanks.

    Each direction has its own noise, so stripes raise the threshold only for what runs along them.
    """
    filters = _build_line_filters(round(resolution, 2), parameters.filament_length)
    radius = max(int(abs(offsets).max()) for offsets, _ in filters)
    padded, zeros, best = (
        np.pad(excess, radius),
        np.zeros(excess.shape, np.float32),
        np.zeros(excess.shape, np.float32),
    )
    filtered = np.empty(excess.shape, np.float32)
    grid = cy, cx, _WINDOW_FACTOR * resolution
    valid = compute_valid_fraction(values, filtered, *grid)
    for (rows, columns), weights in filters:
        _correlate_sparse_kernel(
            padded, (rows + radius) * padded.shape[1] + columns + radius, weights, filtered
        )
        filtered /= estimate_noise(filtered, zeros, valid, *grid, _NOISE_GAIN, 0.6 * _NOISE_GAIN, parameters)
        np.maximum(best, filtered, out=best)
    return best


@lru_cache(maxsize=64)
def _build_line_filters(resolution: float, length: float) -> list[tuple[Indices, Values]]:
    """Return, for each direction, the offsets and weights of a line with a trough on either side.

    The troughs cancel broad ripples, which interferometers make far more often than thin lines.
    """
    length *= resolution
    radius = math.ceil(2 * length)
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    angles = np.arange(_DIRECTION_COUNT)[:, None] * np.pi / _DIRECTION_COUNT
    along, across = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
    line, band = (
        np.exp(-0.5 * ((along / length) ** 2 + (across / (width * resolution)) ** 2))
        for width in (_LINE_WIDTH, _TROUGH_WIDTH)
    )
    weights = line / line.sum(axis=1, keepdims=True) - band / band.sum(axis=1, keepdims=True)
    weights[abs(weights) < 0.05 * weights.max(axis=1, keepdims=True)] = 0
    weights /= np.sqrt((weights**2).sum(axis=1, keepdims=True))
    return [(np.stack([y, x])[:, row != 0], row[row != 0].astype(np.float32)) for row in weights]


@compile_kernel
def subtract_background(values: Values, background: Values) -> Values:
    """Return each sample's excess, with 0 for blanks."""
    excess = np.empty(values.shape, np.float32)
    for j in range(values.shape[0]):
        for i in range(values.shape[1]):
            excess[j, i] = compute_excess(values[j, i], background[j, i])
    return excess


@compile_kernel
def _correlate_sparse_kernel(padded: Values, offsets: Indices, weights: Values, out: Values) -> None:
    source = padded.reshape(-1)
    for j in range(len(out)):
        sum_shifted(out[j], source, j * padded.shape[1], offsets, weights, j < 0)
