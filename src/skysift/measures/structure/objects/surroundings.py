"""Separating an object from its surroundings: its neighbours, its background and its noise."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.measures.jit import compile_helper, compile_kernel, compile_reduction
from skysift.measures.resampling import BEAM_AREA, Mask, Records, Values, select_rank
from skysift.measures.structure.objects.records import Box, Territory

#: A free cell goes to the nearest object within this many cells.
TERRITORY_RADIUS = 2


@compile_helper
def estimate_box_noise(
    noise: Values, top: int, left: int, owners: NDArray[np.int32], cells: Box, outline: Any
) -> None:
    """Fill the noise levels of an `OUTLINE` from a box of ``cells``. ``noise`` starts at ``[top, left]``."""
    levels = np.empty((cells.bottom - cells.top) * (cells.right - cells.left) + 1, np.float32)
    count, own_count, own_total, levels[0] = 0, 0, 0.0, 1
    for j in range(cells.top, cells.bottom):
        for i in range(cells.left, cells.right):
            level = noise[j - top, i - left]
            if level > 0:
                levels[count], count = level, count + 1
                if owners[j, i] == cells.object_index + 1:
                    own_count, own_total = own_count + 1, own_total + level
    middle, count = count // 2, max(count, 1)
    outline.ambient_noise = select_rank(levels[:count], middle)
    high = select_rank(levels[middle:count], count * 9 // 10 - middle)
    outline.noise_step = high / select_rank(levels[: middle + 1], count // 10)
    outline.noise = own_total / own_count if own_count else outline.ambient_noise


@compile_helper
def select_points(
    points: Records, owners: NDArray[np.int64], box: Box, margin: float
) -> tuple[Records, Records]:
    """Return the object's own points, and the others within ``margin`` of its box."""
    own, others = np.empty(len(points), points.dtype), np.empty(len(points), points.dtype)
    own_count = other_count = 0
    for index in range(len(points)):
        point = points[index]
        if box.top - margin <= point.y < box.bottom - 1 + margin:
            if owners[index] == box.object_index:
                own[own_count], own_count = point, own_count + 1
            elif box.left - margin < point.x < box.right - 1 + margin:
                others[other_count], other_count = point, other_count + 1
    return own[:own_count], others[:other_count]


@compile_helper
def _find_cell(position: float, cell_count: int) -> int:
    """Return the nearest cell. A tie goes to the one nearer the image's centre, as it does after a flip."""
    return math.floor(position + 0.5 + (1e-6 if 2 * position < cell_count - 1 else -1e-6))


@compile_helper
def map_territory(
    owners: NDArray[np.int32],
    number: int,
    is_point: Mask,
    x0: float,
    y0: float,
    cells_per_sample: float,
    height: int,
    width: int,
) -> NDArray[np.uint8]:
    """Return the `Territory` of each sample of a box whose first lies at cell coordinates ``(x0, y0)``."""
    row_count, column_count = owners.shape
    top, left = _find_cell(y0, row_count), _find_cell(x0, column_count)
    rows = _find_cell(y0 + (height - 1) * cells_per_sample, row_count) - top + 1
    columns = _find_cell(x0 + (width - 1) * cells_per_sample, column_count) - left + 1
    # Each owned cell offers itself to its neighbours, since most cells are free and far from any.
    nearest_owners, distances = np.zeros((rows, columns), np.int32), np.empty((rows, columns), np.int32)
    for y in range(max(top - TERRITORY_RADIUS, 0), min(top + rows + TERRITORY_RADIUS, row_count)):
        for x in range(max(left - TERRITORY_RADIUS, 0), min(left + columns + TERRITORY_RADIUS, column_count)):
            owner = owners[y, x]
            if not owner:
                continue
            is_inner = (
                0 < y < row_count - 1
                and 0 < x < column_count - 1
                and owners[y - 1, x] > 0
                and owners[y + 1, x] > 0
            )
            radius = 0 if is_inner and owners[y, x - 1] > 0 and owners[y, x + 1] > 0 else TERRITORY_RADIUS
            for j in range(max(y - top - radius, 0), min(y - top + radius + 1, rows)):
                for i in range(max(x - left - radius, 0), min(x - left + radius + 1, columns)):
                    distance, other = (j + top - y) ** 2 + (i + left - x) ** 2, nearest_owners[j, i]
                    is_nearer = (
                        not other
                        or distance < distances[j, i]
                        or (distance == distances[j, i] and owner < other)
                    )
                    if is_nearer and distance <= TERRITORY_RADIUS**2 + 1:
                        nearest_owners[j, i], distances[j, i] = owner, distance
    cells = np.empty((rows, columns), np.uint8)
    for row in range(rows):
        for column in range(columns):
            owner = nearest_owners[row, column]
            if not owner or owner == number:
                cells[row, column] = Territory.OWN.value if owner else Territory.FREE.value
            else:
                cells[row, column] = Territory.POINT.value if is_point[owner - 1] else Territory.OTHER.value
    territory, indices = np.empty((height, width), np.uint8), np.empty(width, np.uint32)
    for i in range(width):
        indices[i] = _find_cell(x0 + i * cells_per_sample, column_count) - left
    for j in range(height):
        source = cells[_find_cell(y0 + j * cells_per_sample, row_count) - top]
        for i in range(width):
            territory[j, i] = source[indices[i]]
    return territory


@compile_kernel
def subtract_point_models(values: Values, points: Records, x0: float, y0: float, step: int) -> None:
    """Subtract `POINT` records from a box whose first sample lies at pixel ``(x0, y0)``."""
    for index in range(len(points)):
        point = points[index]
        # Binning widens a point and conserves its flux.
        blur = (step * step - 1) / 12
        xx, xy, yy = (point.xx + blur) / step**2, point.xy / step**2, (point.yy + blur) / step**2
        determinant, x, y = xx * yy - xy * xy, (point.x - x0) / step, (point.y - y0) / step
        amplitude = point.amplitude * math.sqrt((point.xx * point.yy - point.xy**2) / determinant) / step**2
        radius = math.sqrt(2 * math.log(50 * point.snr) * max(xx, yy))
        for j in range(max(math.ceil(y - radius), 0), min(math.floor(y + radius) + 1, values.shape[0])):
            for i in range(max(math.ceil(x - radius), 0), min(math.floor(x + radius) + 1, values.shape[1])):
                squared = (yy * (i - x) ** 2 - 2 * xy * (i - x) * (j - y) + xx * (j - y) ** 2) / determinant
                values[j, i] -= amplitude * math.exp(-squared / 2)


@compile_reduction
def _sum_row(
    values: Values, territory: NDArray[np.uint8], level: float, slope: float, limit: float
) -> tuple[Any, ...]:
    """Sum 1, x, x², r, x r and |r| over the residuals r below ``limit`` that are not the object's."""
    zero, one, centre = np.float32(0), np.float32(1), np.float32((len(values) - 1) / 2)
    level32, slope32, limit32 = np.float32(level), np.float32(slope), np.float32(limit)
    count = sx = sxx = sv = sxv = deviation = zero
    for i in range(len(values)):
        x = np.float32(np.int32(i)) - centre
        residual = values[i] - level32 - slope32 * x
        is_used = (territory[i] != Territory.OWN) & (abs(residual) < limit32)
        weight, residual = one if is_used else zero, residual if is_used else zero
        count, sx, sxx = count + weight, sx + weight * x, sxx + weight * x * x
        sv, sxv, deviation = sv + residual, sxv + x * residual, deviation + abs(residual)
    return count, sx, sxx, sv, sxv, deviation


@compile_kernel
def subtract_plane(values: Values, territory: NDArray[np.uint8], noise: float, beam: float) -> float:
    """Subtract the plane that fits the samples outside the object, to the extent that it is significant.

    Returns the variance that this adds to the zero level, for independent samples of unit variance.
    """
    height, width = values.shape
    cy, cx = (height - 1) / 2, (width - 1) / 2
    level = slope_x = slope_y = count = 0.0
    limit = np.inf
    for _ in range(4):
        count = sx = sy = sxx = sxy = syy = sv = sxv = syv = deviation = 0.0
        for j in range(height):
            y = j - cy
            n, row_x, row_xx, row_v, row_xv, row_deviation = _sum_row(
                values[j], territory[j], level + slope_y * y, slope_x, limit
            )
            count, sx, sy, deviation = count + n, sx + row_x, sy + n * y, deviation + row_deviation
            sxx, sxy, syy = sxx + row_xx, sxy + row_x * y, syy + n * y * y
            sv, sxv, syv = sv + row_v, sxv + row_xv, syv + row_v * y
        if count < 8 * beam * beam:
            return 0.0
        sxx, sxy, syy = sxx - sx * sx / count + count, sxy - sx * sy / count, syy - sy * sy / count + count
        sxv, syv, determinant = sxv - sx * sv / count, syv - sy * sv / count, sxx * syy - sxy * sxy
        step_x, step_y = (syy * sxv - sxy * syv) / determinant, (sxx * syv - sxy * sxv) / determinant
        level, slope_x, slope_y = (
            level + (sv - step_x * sx - step_y * sy) / count,
            slope_x + step_x,
            slope_y + step_y,
        )
        limit = 3 * max(noise, deviation / count)
    # The whole image's zero level is the better estimate, unless the plane departs from it by 3σ.
    squared = level * level + ((slope_x * width) ** 2 + (slope_y * height) ** 2) / 12
    significance = squared * count / (2 * BEAM_AREA * beam * beam * noise * noise) / 9
    weight = significance**2 / (1 + significance**2)
    for j in range(height):
        for i in range(width):
            values[j, i] -= weight * (level + slope_x * (i - cx) + slope_y * (j - cy))
    return weight * weight / count
