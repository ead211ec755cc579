"""The tests that tell imaging artefacts from sources.

Rings, spokes and ripples are as negative as they are positive, so they raise the noise where they lie, and
that alone keeps most of them from costing any bits. These tests catch what is left.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.measures.jit import compile_helper, compile_kernel
from skysift.measures.resampling import BEAM_AREA, Mask, Values

#: A stripe is at least this many times as long as it is wide, and its peak is below this signal-to-noise
#: ratio.
MIN_STRIPE_ELONGATION, MAX_STRIPE_SNR = 3.0, 8.0
#: Negative pixels beside an object wider than this, and this many times as high as they are deep, are its
#: bowl.
_MAX_RESIDUAL_BEAMS, _MIN_BOWL_RATIO = 10.0, 2.5
#: The width, in beams, of a point source with its first ring of sidelobes.
_FIRST_SIDELOBE_BEAMS = 5.0
#: The noise around an object varies by this factor by chance. Each doubling beyond it can fake so many bits.
_USUAL_NOISE_STEP, _BITS_PER_NOISE_DOUBLING = 2.0, 7.0
#: The flanks that a line is compared with lie this many cells to either side.
_FLANK_CELLS = 2.0


@compile_helper
def is_artefact(outline: Any, beam_pix: float, parameters: Any) -> bool:
    """Return whether the negated image matches an `OUTLINE`, or it is a stripe or a sidelobe."""
    extent, half = 0.0, len(outline.hull) // 2
    for k in range(half):
        extent = max(extent, (outline.hull[k] + outline.hull[k + half]) / beam_pix)
    is_mirrored = outline.bits < parameters.false_alarm_ratio * outline.negative_bits
    is_mirrored &= (
        extent < _MAX_RESIDUAL_BEAMS or outline.residual_snr < _MIN_BOWL_RATIO * outline.negative_snr
    )
    is_stripe = outline.stripe_snr > parameters.stripe_snr and outline.residual_snr < MAX_STRIPE_SNR
    is_sidelobe = extent < _FIRST_SIDELOBE_BEAMS and outline.negative_snr > parameters.source_snr - 1
    is_sidelobe &= outline.residual_snr < parameters.calibration_error * outline.snr
    is_sidelobe &= outline.fit.misfit < parameters.gaussian_misfit
    # The noise is underestimated on the high side of a seam or a rim.
    is_seam = outline.bits < _BITS_PER_NOISE_DOUBLING * math.log2(outline.noise_step / _USUAL_NOISE_STEP)
    return is_mirrored or is_stripe or is_sidelobe or (is_seam and outline.snr < MAX_STRIPE_SNR)


@compile_helper
def measure_negative_image(
    original: Values, residual: Values, mask: Mask, beam: float, outline: Any, parameters: Any
) -> None:
    """Score an object's negated surroundings.

    ``residual`` is ``original`` less the background and the points.
    The threshold is that of the ambient noise, because the negative pixels have raised the local noise.
    """
    noise, threshold = outline.noise, parameters.beam_scale_snr * outline.ambient_noise
    for j in range(residual.shape[0]):
        for i in range(residual.shape[1]):
            if mask[j, i]:
                outline.residual_snr = max(outline.residual_snr, residual[j, i] / noise)
            depth = -max(original[j, i], residual[j, i])  # Neither a bowl nor a poor fit counts.
            if depth > threshold:
                outline.negative_snr = max(outline.negative_snr, depth / noise)
                outline.negative_bits += math.log2(depth / threshold) / (BEAM_AREA * beam * beam)


@compile_helper
def _sum_line(cells: Values, x: float, y: float, angle: float, start: int, stop: int) -> float:
    height, width = cells.shape
    total, count, cos, sin = 0.0, 0, math.cos(angle), math.sin(angle)
    for step in range(-stop, stop + 1):
        value = 0.0 if abs(step) > start else np.nan
        for side in range(-1, 2):
            i, j = (
                round(x + step * cos - side * _FLANK_CELLS * sin),
                round(y + step * sin + side * _FLANK_CELLS * cos),
            )
            value += cells[j, i] * (-0.5 if side else 1.0) if 0 <= i < width and 0 <= j < height else np.nan
        if value == value:
            total, count = total + value, count + 1
    return total / math.sqrt(count + 1)


@compile_kernel
def _search_lines(cells: Values, x: float, y: float, angle: float, half_length: int, radius: int) -> float:
    best = -np.inf
    for turn in range(-2, 3):
        best = max(best, _sum_line(cells, x, y, angle + 0.3 * turn / half_length, half_length, radius))
    return best


def compute_stripe_snr(
    residual: NDArray[np.floating], x: float, y: float, angle: float, half_length: int
) -> float:
    """Return the significance of a line's continuation beyond both ends of an object, all in cells.

    A stripe or spoke runs on across the image, below the threshold, and a jet or relic does not.
    """
    radius = 4 * half_length + 20
    top, left = max(int(y) - radius - 3, 0), max(int(x) - radius - 3, 0)
    cells = residual[top : int(y) + radius + 4, left : int(x) + radius + 4].astype(np.float32)
    return _search_lines(cells, x - left, y - top, angle, half_length, radius)
