"""Splitting an image into tiles."""

from itertools import pairwise
from math import ceil

import numpy as np
from numpy.typing import NDArray

TileSlices = tuple[slice, slice]

#: Cores start on multiples of this, so that anything binned per tile is identical for any tiling.
BLOCK_PIX = 64
#: The largest side of a core, unless the margin is wide. Larger tiles are limited by memory bandwidth.
TILE_PIX = 1280
#: The same when the margin is wide.
LARGE_TILE_PIX = 2048
#: The smallest side to which cores shrink to balance the load.
SMALL_TILE_PIX = 512


def plan_cores(
    shape: tuple[int, int], margin: int, workers: int, tile_pix: int | None = None
) -> list[TileSlices]:
    """Cover an image with cores of nearly equal size, row by row."""
    # Margins are processed twice, so cores should be many margins wide, as far as memory allows.
    max_side = tile_pix or max(TILE_PIX, min(10 * margin, LARGE_TILE_PIX), 2 * margin)
    counts = [ceil(side / max_side) for side in shape]
    # Split further while some workers would be idle for a large fraction of the time.
    while not tile_pix and (total := counts[0] * counts[1]) % workers and total < 6 * workers:
        min_side = max(SMALL_TILE_PIX, margin * (3 if total < 2 * workers else 8))
        axis = int(shape[1] / counts[1] > shape[0] / counts[0])
        if shape[axis] / (counts[axis] + 1) < min_side:
            break
        counts[axis] += 1
    return [
        (rows, columns)
        for rows in _split_axis(shape[0], counts[0])
        for columns in _split_axis(shape[1], counts[1])
    ]


def _split_axis(length: int, count: int) -> list[slice]:
    edges = {round(i * length / count / BLOCK_PIX) * BLOCK_PIX for i in range(count)}
    return [slice(*pair) for pair in pairwise([*sorted(edge for edge in edges if edge < length), length])]


def add_margin(core: TileSlices, margin: int, shape: tuple[int, int]) -> TileSlices:
    """Add a margin on each side, as far as the image goes."""
    rows, columns = core
    return (
        slice(max(rows.start - margin, 0), min(rows.stop + margin, shape[0])),
        slice(max(columns.start - margin, 0), min(columns.stop + margin, shape[1])),
    )


def get_relative_slices(part: TileSlices, region: TileSlices) -> TileSlices:
    """Index ``part`` of an image in an array that holds only ``region``."""
    top, left = region[0].start, region[1].start
    return slice(part[0].start - top, part[0].stop - top), slice(part[1].start - left, part[1].stop - left)


def get_binned_slices(core: TileSlices, step: int) -> TileSlices:
    """Return the cells that a core touches, on a grid of ``step`` pixels."""
    rows, columns = core
    return (
        slice(rows.start // step, ceil(rows.stop / step)),
        slice(columns.start // step, ceil(columns.stop / step)),
    )


def round_to_pixel(position: NDArray[np.float64]) -> NDArray[np.intp]:
    """Round pixel positions, halves upwards."""
    return np.floor(position + 0.5).astype(np.intp)


def partition_targets(targets: NDArray[np.float64], cores: list[TileSlices]) -> list[NDArray[np.intp]]:
    """Return, for each core, the indices of the targets in it, by one sort and no pass per core."""
    tops, lefts = (sorted({core[axis].start for core in cores}) for axis in (0, 1))
    x, y = round_to_pixel(targets).T
    core_indices = (
        (np.searchsorted(tops, y, "right") - 1) * len(lefts) + np.searchsorted(lefts, x, "right") - 1
    )
    order = np.argsort(core_indices, kind="stable")
    return np.split(order, np.searchsorted(core_indices[order], np.arange(1, len(cores))))
