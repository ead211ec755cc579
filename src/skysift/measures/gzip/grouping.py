"""Locate the emission in each frame, and group the frames that show the same object.

*Bounds* are an octagon, stored as the minimum and maximum ``x``, ``y``, ``x + y`` and ``x - y`` of some
pixels: shape ``(2, 4)``. Unlike a box, it gives nearly the same diameter at any angle.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy import ndimage

from skysift.measures.gzip.frames import FrameScores
from skysift.measures.gzip.median_filter import Bytes, Floats, Integers
from skysift.measures.jit import compile_helper, compile_kernel

type Bounds = NDArray[np.int32]
type Emission = NDArray[np.void]

#: A frame's emission: its region of highest flux ("main"), and that with its companions ("object").
EMISSION = np.dtype(
    [
        ("main_bounds", np.int32, (2, 4)),
        ("object_bounds", np.int32, (2, 4)),
        ("main_flux", np.float64),
        ("object_flux", np.float64),
    ]
)
_MIN, _MAX = 0, 1
_X, _Y = 0, 1
#: A region is part of an object if it has this fraction of the main region's flux, as a second lobe
#: does and a noise peak does not.
_MIN_COMPANION_FRACTION = 0.2
#: The gap between the two must also be at most this many times their summed widths.
_MAX_COMPANION_GAP = 1.0
#: A region ends at this fraction of the frame's smoothed peak, which excludes sidelobes.
_EDGE_FRACTION = 0.05
#: Connects the four neighbours within a frame of a stack, and nothing between frames.
_CONNECTIVITY = np.pad([[[0, 1, 0], [1, 1, 1], [0, 1, 0]]], [(1, 1), (0, 0), (0, 0)]).astype(bool)


def locate_emission(frames: FrameScores, origins: Integers) -> Emission:
    """Return each frame's `EMISSION`, in the image's pixels and unit. An empty frame gets its centre."""
    background = frames.background[:, None, None]
    excess = np.maximum(frames.smoothed, background) - background
    peaks = excess.max(axis=(1, 2))
    # One level above the background may be only rounding, as it is all round a very bright source.
    edge_levels = np.maximum(1, _EDGE_FRACTION * peaks).astype(np.uint8)
    indices = np.flatnonzero(peaks > edge_levels)

    emission = np.zeros(len(origins), EMISSION)
    centre = _project(excess.shape[2] // 2, excess.shape[1] // 2)
    emission["main_bounds"] = emission["object_bounds"] = centre
    if len(indices):
        excess = excess[indices]
        labels, region_count = ndimage.label(excess > edge_levels[indices, None, None], _CONNECTIVITY)
        _measure_regions(excess, labels, region_count, indices, emission)
    rows, columns = origins.T
    offsets = _project(columns, rows)[:, None]
    for part in ("main", "object"):
        emission[f"{part}_bounds"] += offsets
        emission[f"{part}_flux"][indices] *= frames.level_step[indices]
    return emission


def merge_frames(
    emission: Emission, scores: Integers, shape: tuple[int, int], cell_pix: int
) -> tuple[Integers, Bounds]:
    """Merge frames into objects. Return each object's highest-scoring frame and its bounds, best first.

    The frame that holds most of an object's flux defines its bounds. The highest-scoring frame often
    excludes the bright part, and so retains noise.
    """
    frames = np.arange(len(scores))
    # Two parts of a wide object can start apart and then grow together; the second pass joins them.
    for _ in range(2):
        order = np.argsort(-emission["object_flux"], kind="stable")
        frames, emission = frames[order], emission[order]
        owners = np.zeros((shape[0] // cell_pix + 1, shape[1] // cell_pix + 1), np.int32)
        bounds, seeds = emission["object_bounds"].copy(), np.full(len(order), -1)
        _merge_frames(emission, cell_pix, owners, bounds, seeds)
        best = _argmax_by_group(seeds, scores[frames])
        frames, emission = frames[best], emission[seeds[best]]
        emission["main_bounds"] = emission["object_bounds"] = bounds[seeds[best]]
    return frames, emission["object_bounds"]


def compute_centres(bounds: Bounds) -> Floats:
    """Return the ``x`` and ``y`` of the centre of each of ``n`` bounds: shape ``(2, n)``."""
    return bounds[:, :, [_X, _Y]].mean(axis=1).T


def _project(x: int | Integers, y: int | Integers) -> NDArray[np.int32]:
    """Return the coordinates of pixels on the four axes of the bounds."""
    return np.array([x, y, x + y, x - y], np.int32).T


def _argmax_by_group(groups: Integers, scores: Integers) -> Integers:
    """Return the highest-scoring member of each group, best first. Group -1 is excluded."""
    ranked = np.argsort(-scores, kind="stable")
    ranked = ranked[groups[ranked] >= 0]
    return ranked[np.sort(np.unique(groups[ranked], return_index=True)[1])]


@compile_kernel
def _measure_regions(
    excess: Bytes, labels: NDArray[np.int32], region_count: int, indices: Integers, emission: Emission
) -> None:
    """Fill ``emission[indices[i]]`` from frame ``i``, whose labels follow those of the frame before."""
    _, height, width = excess.shape
    bounds, flux = np.empty((region_count + 1, 2, 4), np.int32), np.zeros(region_count + 1)
    for label in range(region_count + 1):
        _reset_bounds(bounds[label])
    last = 0
    for i in range(len(indices)):
        first = last + 1
        last = _accumulate_regions(excess[i], labels[i], bounds, flux)
        main = first
        for label in range(first, last + 1):
            main = label if flux[label] > flux[main] else main
        record = emission[indices[i]]
        _reset_bounds(record["main_bounds"])
        _reset_bounds(record["object_bounds"])
        _expand_bounds(record["main_bounds"], bounds[main])
        record["main_flux"] = flux[main]
        for label in range(first, last + 1):
            low, high = bounds[label, _MIN], bounds[label, _MAX]
            # A region at the frame's edge may be the rim of a neighbour, so it is left to other frames.
            is_interior = min(low[_X], low[_Y]) > 0 and high[_X] < width - 1 and high[_Y] < height - 1
            is_bright = flux[label] >= _MIN_COMPANION_FRACTION * flux[main]
            if label == main or (is_interior and is_bright and _are_near(bounds[label], bounds[main])):
                _expand_bounds(record["object_bounds"], bounds[label])
                record["object_flux"] += flux[label]


@compile_helper
def _accumulate_regions(excess: Bytes, labels: NDArray[np.int32], bounds: Bounds, flux: Floats) -> int:
    """Add one frame's pixels to the ``bounds`` and ``flux`` of their labels. Return the highest label."""
    highest = 0
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            if label:
                highest = max(highest, label)
                flux[label] += excess[y, x]
                for axis, coordinate in enumerate((x, y, x + y, x - y)):
                    bounds[label, _MIN, axis] = min(bounds[label, _MIN, axis], coordinate)
                    bounds[label, _MAX, axis] = max(bounds[label, _MAX, axis], coordinate)
    return highest


@compile_helper
def _reset_bounds(bounds: Bounds) -> None:
    for axis in range(4):
        bounds[_MIN, axis], bounds[_MAX, axis] = 2**30, -(2**30)


@compile_helper
def _expand_bounds(bounds: Bounds, other: Bounds) -> None:
    for axis in range(4):
        bounds[_MIN, axis] = min(bounds[_MIN, axis], other[_MIN, axis])
        bounds[_MAX, axis] = max(bounds[_MAX, axis], other[_MAX, axis])


@compile_helper
def _are_near(first: Bounds, second: Bounds) -> bool:
    squared_gap, widths = 0.0, 0.0
    for axis in (_X, _Y):
        squared_gap += (
            max(first[_MIN, axis] - second[_MAX, axis], second[_MIN, axis] - first[_MAX, axis], 0) ** 2
        )
        widths += (first[_MAX, axis] - first[_MIN, axis] + second[_MAX, axis] - second[_MIN, axis] + 2) / 2
    return squared_gap <= (_MAX_COMPANION_GAP * widths) ** 2


@compile_kernel
def _merge_frames(
    emission: Emission, cell_pix: int, owners: NDArray[np.int32], bounds: Bounds, seeds: Integers
) -> None:
    """Start an object at each frame whose emission overlaps no earlier frame's.

    Only a frame's main region can extend an object, which therefore grows along connected emission, past
    the frame's width, without including its neighbours. ``seeds[i]`` becomes the frame that started frame
    ``i``'s object; ``owners`` holds the same indices plus 1.
    """
    unowned: Any = np.int64(0)  # A literal 0 would compile a second copy of _assign_cells.
    for i in range(len(emission)):
        frame = emission[i]
        owner = _assign_cells(owners, cell_pix, frame["main_bounds"], unowned)
        if owner and frame["main_flux"] >= _MIN_COMPANION_FRACTION * emission[owner - 1]["main_flux"]:
            seeds[i] = owner - 1
            _expand_bounds(bounds[owner - 1], frame["main_bounds"])
            _assign_cells(owners, cell_pix, frame["main_bounds"], owner)
        elif not _assign_cells(owners, cell_pix, frame["object_bounds"], unowned):
            seeds[i] = i
            _assign_cells(owners, cell_pix, frame["object_bounds"], i + 1)


@compile_helper
def _assign_cells(owners: NDArray[np.int32], cell_pix: int, bounds: Bounds, new_owner: int) -> int:
    """Assign the unowned cells in ``bounds`` to ``new_owner``. Return the lowest existing owner, or 0."""
    lowest = 0
    for row in range(bounds[_MIN, _Y] // cell_pix, bounds[_MAX, _Y] // cell_pix + 1):
        for column in range(bounds[_MIN, _X] // cell_pix, bounds[_MAX, _X] // cell_pix + 1):
            if owners[row, column] == 0:
                owners[row, column] = new_owner
            elif lowest == 0 or owners[row, column] < lowest:
                lowest = owners[row, column]
    return lowest
