"""Segmentation of the maps of bits into a tree of deblended islands."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.measures.jit import compile_helper, compile_kernel
from skysift.measures.resampling import Indices, Records, Values, count_below

#: An island, a point source, or a group of them. Positions are in pixels.
#:
#: ``bits`` is its share of the score, and ``diffuse_bits`` those of them from the diffuse map. ``mass`` also
#: counts what a point would cost pixel by pixel, and weights the centroid ``x``, ``y`` and the covariance
#: ``xx``, ``xy``, ``yy``. ``area`` sums the roots of the members' determinants. ``solidity`` is about 1 for a
#: filled shape and 0 for a hollow one. ``level`` is the signal-to-noise ratio of the emission beneath an
#: island's peak.
PART = np.dtype(
    [
        (name, "f8")
        for name in ("x", "y", "xx", "xy", "yy", "mass", "bits", "diffuse_bits", "area", "solidity", "level")
    ]
    + [(name, "f8") for name in ("x_min", "x_max", "y_min", "y_max")]
)
#: The sharp islands on one diffuse island: their total and greatest mass, and the two greatest compact ones'.
_GUESTS = np.dtype(
    [(name, "f8") for name in ("total", "max_mass", "compact_first", "compact_second")]
    + [("heaviest", "i8"), ("is_shared", "?")],
    align=True,
)
#: A guest is compact if its host's area is this many times its own.
_COMPACT_AREA_RATIO = 8.0
#: A uniform ellipse has this fraction of its mass within one standard deviation of its centre.
_INNER_FRACTION = 0.25
#: Noise changes the bits of a cell by about this much, so faint, patchy emission has no significant saddles.
_SADDLE_NOISE_BITS = 0.2
#: A part with less solidity than this is a ring.
HOLLOW_SOLIDITY = 0.5
#: Emission is lumpy, so a part up to twice as small as another is no smaller in kind.
_MIN_SIZE_RATIO = 2.0
#: The blur of a group of sources is at most this many times as large as one of them.
_MAX_BLUR_RATIO = 5.0
#: The weight of diffuse bits in a density: smooth emission gives no reason to expect a sharp source on it.
_DIFFUSE_WEIGHT = 0.1


@compile_helper
def find_root(parents: NDArray[np.integer], index: int) -> int:
    """Return the representative of an element of a disjoint-set forest."""
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@compile_helper
def get_sharp_mass(part: Any) -> float:
    return part.mass - (1 - _DIFFUSE_WEIGHT) * part.diffuse_bits


@compile_helper
def compute_distinctness(large: Any, small: Any, large_mass: float) -> float:
    """Return how much smaller and denser a part is than one that holds ``large_mass`` of sharp bits."""
    size_ratio = math.sqrt((large.xx + large.yy) / (small.xx + small.yy)) / _MIN_SIZE_RATIO
    area_ratio = math.sqrt((large.xx * large.yy - large.xy**2) / (small.xx * small.yy - small.xy**2))
    mass_ratio = max(get_sharp_mass(small) / large_mass, small.mass / max(large.mass, large_mass))
    return math.log(max(size_ratio, 1.0)) * math.log(max(mass_ratio * area_ratio, 1.0))


@compile_helper
def merge_part(group: Any, other: Any) -> None:
    """Make ``group`` describe both parts."""
    fraction = other.mass / (group.mass + other.mass)
    dx, dy, spread = other.x - group.x, other.y - group.y, fraction * (1 - fraction)
    group.xx += fraction * (other.xx - group.xx) + spread * dx * dx
    group.xy += fraction * (other.xy - group.xy) + spread * dx * dy
    group.yy += fraction * (other.yy - group.yy) + spread * dy * dy
    group.x, group.y = group.x + fraction * dx, group.y + fraction * dy
    sharp_mass = get_sharp_mass(other)  # The blur of a ring is solid.
    group.solidity += (other.solidity - group.solidity) * sharp_mass / (get_sharp_mass(group) + sharp_mass)
    group.mass, group.bits = group.mass + other.mass, group.bits + other.bits
    group.area, group.diffuse_bits = group.area + other.area, group.diffuse_bits + other.diffuse_bits
    group.x_min, group.x_max = min(group.x_min, other.x_min), max(group.x_max, other.x_max)
    group.y_min, group.y_max = min(group.y_min, other.y_min), max(group.y_max, other.y_max)


def segment_islands(
    bits: Values,
    points: Records,
    origin: tuple[float, float],
    step: int,
    min_variance: float,
    contrast: float,
    min_bits: float,
) -> tuple[Indices, Indices, Records]:
    """Return the flat indices of the cells with bits, highest first, the island of each, and the islands.

    Two basins stay apart if the saddle between them is below ``contrast`` times the geometric mean of their
    peaks, and each holds ``min_bits``. The hole that one of ``points`` left in a ridge is no saddle.
    """
    cells = (bits.reshape(-1) > 0).nonzero()[0]
    levels = _fill_holes(bits, cells, points, *origin, step)
    order = (-levels).argsort(kind="stable")
    cells = cells[order]
    labels, count = _flood_basins(levels[order], cells, np.zeros(bits.shape, np.int32), contrast, min_bits)
    parts = np.zeros(count, PART)
    _sum_islands(bits, cells, labels, *origin, step, min_variance, parts)
    return cells, labels, parts


@compile_kernel
def _fill_holes(bits: Values, cells: Indices, points: Records, x0: float, y0: float, step: int) -> Values:
    """Return the bits of ``cells``, raised under each point to the lower of two opposite neighbours."""
    (height, width), levels = bits.shape, np.empty(len(cells), np.float32)
    for index in range(len(cells)):
        levels[index] = bits[cells[index] // width, cells[index] % width]
    for index in range(len(points)):
        x, y = (points[index].x - x0) / step, (points[index].y - y0) / step
        for j in range(max(math.ceil(y - 0.99), 1), min(math.floor(y + 0.99) + 1, height - 1)):
            for i in range(max(math.ceil(x - 0.99), 1), min(math.floor(x + 0.99) + 1, width - 1)):
                for k in range(4 if bits[j, i] > 0 else 0):
                    dy, dx, position = (k + 5) // 3 - 1, (k + 5) % 3 - 1, count_below(cells, j * width + i)
                    levels[position] = max(levels[position], min(bits[j - dy, i - dx], bits[j + dy, i + dx]))
    return levels


@compile_kernel
def _flood_basins(
    levels: Values, cells: Indices, ranks: NDArray[np.int32], contrast: float, min_bits: float
) -> tuple[Indices, int]:
    """Flood ``cells`` from the highest down. A basin's root is its peak, which has the lowest index."""
    height, width = ranks.shape
    parents, totals = np.empty(len(cells), np.int64), np.empty(len(cells))
    for index in range(len(cells)):
        y, x = cells[index] // width, cells[index] % width
        parents[index], totals[index] = index, 0.0
        for j in range(max(y - 1, 0), min(y + 2, height)):
            for i in range(max(x - 1, 0), min(x + 2, width)):
                if ranks[j, i]:
                    parents[index] = min(parents[index], ranks[j, i] - 1)
        totals[find_root(parents, index)] += levels[index]
        for j in range(max(y - 1, 0), min(y + 2, height)):
            for i in range(max(x - 1, 0), min(x + 2, width)):
                if ranks[j, i]:
                    first, second = find_root(parents, index), find_root(parents, ranks[j, i] - np.int64(1))
                    higher, lower = min(first, second), max(first, second)
                    # Between alike peaks of faint emission, the saddle must be deep beyond the noise.
                    ratio = math.sqrt(levels[lower] / levels[higher])
                    is_deep = (
                        levels[index] + _SADDLE_NOISE_BITS * ratio * ratio < contrast * levels[higher] * ratio
                    )
                    is_deep &= min(totals[first], totals[second]) > min_bits
                    if higher != lower and not is_deep:
                        parents[lower] = higher
                        totals[higher] += totals[lower]
        ranks[y, x] = index + 1
    labels, count = np.empty(len(cells), np.int64), 0
    for index in range(len(cells)):
        root = find_root(parents, index)
        labels[index] = count if root == index else labels[root]
        count += root == index
    return labels, count


@compile_kernel
def _sum_islands(
    bits: Values,
    cells: Indices,
    labels: Indices,
    x0: float,
    y0: float,
    step: int,
    min_variance: float,
    parts: Records,
) -> None:
    """Fill ``parts`` in three passes: the centroid, the covariance about it, and the solidity."""
    for stage in range(3):
        for index in range(len(cells)):
            row, column = cells[index] // bits.shape[1], cells[index] % bits.shape[1]
            part, weight, x, y = parts[labels[index]], bits[row, column], x0 + column * step, y0 + row * step
            dx, dy = x - part.x, y - part.y
            if stage == 0:
                if part.mass == 0:
                    part.x_min, part.x_max, part.y_min, part.y_max = x, x, y, y
                part.x_min, part.x_max = min(part.x_min, x - step / 2), max(part.x_max, x + step / 2)
                part.y_min, part.y_max = min(part.y_min, y - step / 2), max(part.y_max, y + step / 2)
                part.bits = part.mass = part.mass + weight
                part.x, part.y = part.x + dx * weight / part.mass, part.y + dy * weight / part.mass
                part.xx = part.yy = min_variance
            elif stage == 1:
                fraction = weight / part.mass
                part.xx, part.yy = part.xx + fraction * dx * dx, part.yy + fraction * dy * dy
                part.xy += fraction * dx * dy
            else:
                determinant = part.xx * part.yy - part.xy * part.xy
                squared = (part.yy * dx * dx - 2 * part.xy * dx * dy + part.xx * dy * dy) / determinant
                part.area = math.sqrt(determinant)
                part.solidity += weight / part.mass * math.exp(-squared * squared) / _INNER_FRACTION


@compile_helper
def _is_distinct(host: Any, guest: Any, guests: Any, parameters: Any) -> bool:
    """Return whether a guest is a source in its own right, given the `_GUESTS` record of its host."""
    # A host with much other sharp emission is textured, like a lobe with filaments, and one more guest is not
    # distinct. A single compact rival is no texture, however bright.
    rival = guests.compact_first if guest.mass != guests.compact_first else guests.compact_second
    texture = get_sharp_mass(host) + max(guests.total - guest.mass - rival, 0.0)
    limit = parameters.distinctness * (0.5 if guest.solidity < HOLLOW_SOLIDITY else 1.7)
    # A host that is only the blur of its guests is no object without them.
    is_wide = host.xx + host.yy > _MAX_BLUR_RATIO**2 * (guest.xx + guest.yy)
    is_real = is_wide or host.mass > parameters.blur_fraction * guests.total
    return is_real and compute_distinctness(host, guest, texture) > limit


@compile_kernel
def nest_islands(parts: Records, hosts: Indices, parameters: Any) -> Indices:
    """Merge each sharp island into the diffuse one beneath it, unless it is another source.

    ``hosts`` holds the index of each part's diffuse island, or -1. Returns each part's root.
    """
    summaries, roots = np.zeros(len(parts), _GUESTS), np.empty(len(parts), np.int64)
    for index in range(len(parts)):
        roots[index] = index
        if hosts[index] >= 0:
            guest, guests = parts[index], summaries[hosts[index]]
            guests.total += guest.mass
            if guest.mass > guests.max_mass:
                guests.max_mass, guests.heaviest = guest.mass, index
            if _COMPACT_AREA_RATIO * guest.area < parts[hosts[index]].area:
                guests.compact_second = max(guests.compact_second, min(guest.mass, guests.compact_first))
                guests.compact_first = max(guests.compact_first, guest.mass)
    for index in range(len(parts)):
        if hosts[index] >= 0:
            guest, host, guests = parts[index], parts[hosts[index]], summaries[hosts[index]]
            # The blur of two neighbours can touch, and so can that of two rings, which are no double.
            is_on_blur = host.mass < parameters.blur_fraction * guests.total
            is_on_blur &= guest.level < 2 * parameters.beam_scale_snr
            is_neighbour = index != guests.heaviest and (is_on_blur or guest.solidity < HOLLOW_SOLIDITY)
            is_speck = guest.mass < 2 * parameters.cut_bits
            if is_speck or not (is_neighbour or _is_distinct(host, guest, guests, parameters)):
                roots[index] = hosts[index]
            guests.is_shared |= is_neighbour and is_on_blur and not is_speck
    for index in range(len(parts)):
        if roots[index] != index:
            merge_part(parts[roots[index]], parts[index])
    for index in range(len(parts)):
        if summaries[index].is_shared:  # Its shape is that of several sources, so it takes its own guest's.
            host, guest = parts[index], parts[summaries[index].heaviest]
            host.x, host.y, host.xx, host.xy, host.yy = guest.x, guest.y, guest.xx, guest.xy, guest.yy
    return roots
