"""Repair of pixels that no sky seen through the beam can produce."""

import math

import numpy as np

from skysift.measures.jit import compile_helper, compile_kernel
from skysift.measures.resampling import Values

#: Only a deviation of this many standard deviations is repaired.
_MIN_SNR = 7.0
#: A negative source is isolated if its surroundings deviate by less than this fraction of its depth.
_MAX_SURROUNDING_FRACTION = 0.25
#: A pixel is bad if it is sharper than a source of this many beams.
_MIN_WIDTH = 0.6
#: A bad pixel has the new ``value``. A negative source is filled out to ``radius``, which is otherwise 0.
_REPAIR = np.dtype([("x", "i4"), ("y", "i4"), ("value", "f4"), ("radius", "f4")])


@compile_helper
def _get_pixel(values: Values, x: int, y: int) -> float:
    return values[y, x] if 0 <= y < values.shape[0] and 0 <= x < values.shape[1] else np.nan


@compile_helper
def _interpolate_sharp_pixel(values: Values, x: int, y: int, dx: int, dy: int, min_ratio: float) -> float:
    """Return the level beside a pixel or a pair that stands far above it along ``(dx, dy)``, or else NaN."""
    value = values[y, x]
    for start, stop in ((-1, 1), (-1, 2), (-2, 1)):
        before = _get_pixel(values, x + start * dx, y + start * dy)
        after = _get_pixel(values, x + stop * dx, y + stop * dy)
        level = (before + after) / 2
        is_sharp = level / value < min_ratio ** (stop - start - 1)
        if is_sharp and abs(value - level) > _MIN_SNR + 3 * abs(before - after):
            return level
    return np.nan


@compile_kernel
def repair_pixels(values: Values, minor_pix: float, major_pix: float) -> None:
    """Interpolate over pixels that are far sharper than the beam, and fill isolated negative sources.

    Neither is emission, and neither says anything about the noise around it.
    """
    height, width = values.shape
    min_ratio, limit = 0.5 ** (4 / (_MIN_WIDTH * minor_pix) ** 2), np.float32(_MIN_SNR)
    repairs, count = np.empty(height * width // 8 + 64, _REPAIR), 0
    for y in range(height):
        row, outlier_count = values[y], 0
        for x in range(width):
            outlier_count += abs(row[x]) > limit
        for x in range(width if outlier_count else 0):
            value = np.float64(row[x])
            if not abs(value) > limit or count == len(repairs):
                continue
            repair, is_minimum, total, axis_count = repairs[count], value < 0, 0.0, 0.0
            repair.x, repair.y, repair.radius = x, y, 0.0
            for dx in range(2):
                level = _interpolate_sharp_pixel(values, x, y, dx, 1 - dx, min_ratio)
                if level == level:
                    total, axis_count = total + level, axis_count + 1
                for side in range(-1, 2, 2):
                    is_minimum &= value <= _get_pixel(values, x + side * dx, y + side * (1 - dx))
            if axis_count:
                repair.value, count = total / axis_count, count + 1
            elif is_minimum:
                repair.radius = 0.6 * major_pix * math.sqrt(math.log(-value)) + 1  # Where it meets the noise.
                radius, is_isolated = max(repair.radius, 2 * major_pix), True
                for k in range(16):
                    across, down = radius * math.cos(k * math.pi / 8), radius * math.sin(k * math.pi / 8)
                    surrounding = _get_pixel(values, x + round(across), y + round(down))
                    is_isolated &= not abs(surrounding) > -value * _MAX_SURROUNDING_FRACTION
                count += is_isolated
    for k in range(count):
        repair = repairs[k]
        if not repair.radius:
            values[repair.y, repair.x] = repair.value
        extent = int(repair.radius)
        for j in range(max(repair.y - extent, 0), min(repair.y + extent + 1, height)):
            for i in range(max(repair.x - extent, 0), min(repair.x + extent + 1, width)):
                if (j - repair.y) ** 2 + (i - repair.x) ** 2 < repair.radius**2 and values[j, i] < -1:
                    values[j, i] = -1
