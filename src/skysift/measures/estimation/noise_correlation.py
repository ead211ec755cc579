"""The ellipse over which an image's noise is correlated. It follows the beam, and no source can change it."""

import math

import numpy as np

from skysift.measures.jit import compile_kernel
from skysift.measures.resampling import FWHM_PER_SIGMA, Floats, Values

#: A narrower correlation, in pixels, is that of noise added after the beam.
_MIN_FWHM_PIX = 1.6


def estimate_noise_correlation(samples: Values) -> Floats | None:
    """Return the covariance of the noise's autocorrelation in a stack of samples, or None if it has none."""
    xx, yy, rising, falling = (
        _estimate_curvature(samples, dx, dy) for dx, dy in ((1, 0), (0, 1), (1, 1), (-1, 1))
    )
    xy = (rising - falling) / 4
    if math.isnan(xx + yy + xy):
        return None
    mean, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    # Stripes would make the ellipse infinitely long, so its axis ratio is limited to 5.
    padding = max((mean + spread) / 25 - (mean - spread), 0)
    determinant = (xx + padding) * (yy + padding) - xy * xy
    if FWHM_PER_SIGMA * determinant**-0.25 < _MIN_FWHM_PIX:
        return None
    return np.array([yy + padding, -xy, xx + padding]) / determinant


@compile_kernel
def _estimate_curvature(samples: Values, dx: int, dy: int) -> float:
    """Return the ``k`` of the noise's correlation ``exp(-k n² / 2)`` at ``n`` steps of ``(dx, dy)``.

    Where the correlation is ``c`` at some lag, the mean squared differences at twice that lag and at that
    lag stand as ``1 + c + c² + c³``. Differences are blind to diffuse emission, and sources are left out.
    """
    (count, height, width), lag, limit = samples.shape, 1, np.float32(4)
    near, far = np.empty(width, np.float32), np.empty(width, np.float32)
    while True:
        across, down, near_total, far_total = lag * dx, lag * dy, 0.0, 0.0
        for x in range(width):
            near[x] = far[x] = 0
        for k in range(count):
            for y in range(down, height - down):
                first = samples[k, y - down, abs(across) - across :]
                middle, last = samples[k, y, abs(across) :], samples[k, y + down, abs(across) + across :]
                for x in range(width - 2 * abs(across)):
                    a, b, c = first[x], middle[x], last[x]
                    is_noise = (abs(a) < limit) & (abs(b) < limit) & (abs(c) < limit)
                    near[x] += (b - a) * (b - a) + (b - c) * (b - c) if is_noise else np.float32(0)
                    far[x] += (c - a) * (c - a) if is_noise else np.float32(0)
        for x in range(width):
            near_total, far_total = near_total + near[x], far_total + far[x]
        ratio = 2 * far_total / near_total
        if not ratio > 3.2 or lag >= min(height, width) / 12:
            break
        lag *= 2
    if math.isnan(ratio):
        return math.nan
    correlation, ratio = 0.5, min(max(ratio, 1.02), 3.9)
    for _ in range(5):  # Newton's method.
        error = 1 + correlation * (1 + correlation * (1 + correlation)) - ratio
        correlation -= error / (1 + correlation * (2 + 3 * correlation))
    return -2 * math.log(correlation) / (lag * lag)
