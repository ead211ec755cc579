"""Local maxima."""

import numpy as np

from skysift.measures.estimation.background import compute_excess
from skysift.measures.estimation.gaussian_fit import GAUSSIAN
from skysift.measures.jit import compile_kernel
from skysift.measures.resampling import Records, Values


@compile_kernel
def find_peaks(values: Values, background: Values, noise: Values, min_snr: float, radius: int) -> Records:
    """Return a `GAUSSIAN` without a shape for each significant pixel that is highest within ``radius``."""
    height, width = values.shape
    peaks, count, threshold = (
        np.empty(height * width // (radius + 1) ** 2 + height + width, GAUSSIAN),
        0,
        np.float32(min_snr),
    )
    for y in range(height):
        count_above = 0
        for x in range(width):
            count_above += values[y, x] > threshold * noise[y, x]
        for x in range(width if count_above else 0):
            value = values[y, x]
            if not value > threshold * noise[y, x]:
                continue
            amplitude = compute_excess(value, background[y, x])
            is_peak, tie_count, dx, dy = amplitude > threshold * noise[y, x], 0, 0.0, 0.0
            for j in range(max(y - radius, 0), min(y + radius + 1, height) if is_peak else 0):
                for i in range(max(x - radius, 0), min(x + radius + 1, width)):
                    if values[j, i] == value:  # A flat top is one peak, at its centre.
                        is_peak &= j > y or (j == y and i >= x)
                        tie_count, dx, dy = tie_count + 1, dx + i - x, dy + j - y
                    elif values[j, i] > value:
                        is_peak = False
            if is_peak:
                peak = peaks[count]
                peak.column, peak.row, peak.dx, peak.dy = x, y, dx / tie_count, dy / tie_count
                peak.amplitude, peak.noise, peak.curvature = amplitude, noise[y, x], 1.0
                count += 1
    return peaks[:count]
