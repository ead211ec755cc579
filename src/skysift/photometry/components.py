"""An object's components: its separate peaks and islands, and the unrelated point sources inside it."""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from skysift.measures.jit import compile_helper, compile_kernel
from skysift.measures.resampling import Floats, Mask, Records, Values
from skysift.measures.structure.islands import find_root


class Membership(IntEnum):
    """The relation of a component to the object that lists it."""

    #: A point source inside the outline that is not part of the object, or of its flux.
    UNRELATED = 0
    MEMBER = 1


#: ``x`` and ``y`` are in the whole image's pixels. ``peak`` is in the image's unit, and ``pixel_sum`` is the
#: flux in that unit times pixels.
PIXEL_COMPONENT = np.dtype(
    [*((name, "f8") for name in ("x", "y", "peak", "pixel_sum")), ("membership", "u1")], align=True
)

#: A peak is separate if it exceeds its highest saddle by this multiple of the noise plus this fraction of
#: itself.
_PROMINENCE_SNR, _PROMINENCE_FRACTION = 4.0, 0.05
#: A component's position is the centroid of its brightness above this fraction of its peak.
_CENTROID_FRACTION = 0.5
#: A point is inside an outline that lies within this many of its standard deviations on most sides.
_ENCLOSURE_SIGMAS, _MIN_ENCLOSED_SIDES = 6.0, 6


@compile_kernel
def label_peaks(values: Values, mask: Mask, noise: float) -> NDArray[np.int32]:
    """Return, for each flat index in ``mask``, the flat index of its component's peak.

    Every sample starts as a basin. Each pass joins a basin without enough prominence to the one across its
    highest saddle, if that one is higher. Equal values are ordered by index.
    """
    height, width = mask.shape
    flat, count = values.reshape(-1), 0
    parents, members = np.empty(mask.size, np.int32), np.empty(mask.size, np.int32)
    saddles, neighbours = np.empty(mask.size, np.float32), np.empty(mask.size, np.int32)
    for j in range(height):
        for i in range(width):
            if mask[j, i]:
                index = highest = j * width + i
                for y in range(max(j - 1, 0), min(j + 2, height)):
                    for x in range(max(i - 1, 0), min(i + 2, width)):
                        if mask[y, x] and values[y, x] > flat[highest]:
                            highest = y * width + x
                parents[index], members[count], count = highest, index, count + 1
    while True:
        root_count = 0
        for index in members[:count]:
            parents[index], saddles[index] = find_root(parents, index), -np.inf
            root_count += parents[index] == index
        for index in members[: count if root_count > 1 else 0]:
            j, i, root = index // width, index % width, parents[index]
            for y in range(max(j - 1, 0), min(j + 2, height)):
                for x in range(max(i - 1, 0), min(i + 2, width)):
                    if mask[y, x] and parents[y * width + x] != root:
                        saddle, other = min(values[j, i], values[y, x]), parents[y * width + x]
                        if saddle > saddles[root] or (
                            saddle == saddles[root] and flat[other] > flat[neighbours[root]]
                        ):
                            saddles[root], neighbours[root] = saddle, other
        is_final = True
        for index in members[:count]:
            if flat[index] - saddles[index] < _PROMINENCE_SNR * noise + _PROMINENCE_FRACTION * flat[index]:
                other = neighbours[index]
                if flat[other] > flat[index] or (flat[other] == flat[index] and other < index):
                    parents[index], is_final = other, False
        if is_final:
            return parents


@compile_helper
def _is_enclosed(mask: Mask, x: float, y: float, radius: float) -> bool:
    """Return whether rays of length ``radius`` from ``(x, y)`` meet ``mask`` in most of eight directions."""
    height, width = mask.shape
    side_count = 0
    for k in range(8):
        cos, sin = math.cos(k * math.pi / 4), math.sin(k * math.pi / 4)
        for distance in range(int(radius) + 2):
            i, j = math.floor(x + distance * cos + 0.5), math.floor(y + distance * sin + 0.5)
            if 0 <= i < width and 0 <= j < height and mask[j, i]:
                side_count += 1
                break
    return side_count >= _MIN_ENCLOSED_SIDES


@compile_helper
def find_components(
    values: Values,
    mask: Mask,
    noise: float,
    other_points: Records,
    grid: tuple[float, float, int],
    unit: float,
) -> tuple[Records, int, float]:
    """Return the `PIXEL_COMPONENT` records, the count of members, which come first, and the highest peak.

    A member's ``pixel_sum`` is its fraction of the sum inside ``mask``, for the caller to scale. ``grid`` is
    the ``x0``, ``y0`` and ``step`` of the samples, and ``unit`` converts ``values`` to the image's unit.
    """
    (height, width), (x0, y0, step) = mask.shape, grid
    roots, numbers, count = label_peaks(values, mask, noise), np.empty(mask.size, np.int32), 0
    for j in range(height):
        for i in range(width):
            if mask[j, i] and roots[j * width + i] == j * width + i:
                numbers[j * width + i], count = count, count + 1
    components = np.zeros(count + len(other_points), PIXEL_COMPONENT)
    weights: Floats = np.zeros(count)
    flat, mask_total, highest = values.reshape(-1), 0.0, -np.inf
    for j in range(height):
        for i in range(width):
            if mask[j, i]:
                root = roots[j * width + i]
                component, peak = components[numbers[root]], flat[root]
                weight = max(values[j, i] - _CENTROID_FRACTION * peak, 1e-9)
                component.x, component.y = component.x + weight * i, component.y + weight * j
                component.peak, component.pixel_sum = peak * unit, component.pixel_sum + values[j, i]
                weights[numbers[root]] += weight
                mask_total, highest = mask_total + values[j, i], max(highest, peak * unit)
    for index in range(count):
        component = components[index]
        component.x = x0 + step * component.x / weights[index]
        component.y = y0 + step * component.y / weights[index]
        share = component.pixel_sum / mask_total if mask_total > 0 else 1 / count
        component.pixel_sum, component.membership = share, Membership.MEMBER.value

    member_count = count
    for index in range(len(other_points)):
        point = other_points[index]
        variance = math.sqrt(point.xx * point.yy - point.xy * point.xy)
        radius = _ENCLOSURE_SIGMAS * math.sqrt(variance) / step
        if _is_enclosed(mask, (point.x - x0) / step, (point.y - y0) / step, radius):
            component, count = components[count], count + 1
            component.x, component.y, component.peak = point.x, point.y, point.amplitude * unit
            component.pixel_sum = 2 * math.pi * variance * component.peak
    return components[:count], member_count, highest
