"""Code lengths: the bits needed to state something to within its tolerance."""

import math

import numpy as np

from skysift.measures.estimation.background import compute_excess
from skysift.measures.jit import compile_kernel
from skysift.measures.resampling import BEAM_AREA, Values, find_above


@compile_kernel
def compute_code_length(
    values: Values, background: Values, noise: Values, tolerance: Values, min_snr: float, resolution: float
) -> Values:
    """Return each sample's bits, in the memory of ``tolerance``, and leave in ``values`` the remainder.

    A resolution element costs ``log2(excess / hypot(min_snr × noise, tolerance))`` where that is positive.
    What it pays for is removed, so that coarser scales neither pay for it again nor spread it. The remainder
    is in units of the noise.
    """
    weight = 1 / (BEAM_AREA * resolution**2)
    (height, width), sigmas, zero = values.shape, np.float32(min_snr), np.float32(0)
    for j in range(height):
        row, levels, noises, ratios = values[j], background[j], noise[j], tolerance[j]
        for i in range(width):
            value, level, plain = row[i], levels[i], sigmas * noises[i]
            limit = math.sqrt(plain * plain + ratios[i] * ratios[i])
            excess, inverse = compute_excess(value, level), np.float32(1) / limit
            ratios[i] = excess * inverse if excess > limit else zero
            # Written without a difference of large numbers, which would lose the noise of a bright source.
            kept = (level if level > 0 else zero) + limit if excess > limit else value
            kept = (level if level < 0 else zero) - limit if excess < -limit else kept
            # Errors around a bright point do not average down, so they are damped as well as clipped.
            row[i] = kept * sigmas * plain * inverse * inverse
        i = find_above(ratios, 0 * j, zero)
        while i < width:
            ratios[i] = weight * max(math.log2(ratios[i]), 0.0)
            i = find_above(ratios, i + 1, zero)
    return tolerance
