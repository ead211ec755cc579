"""How well an image covers each position: its edges, its blanks and its local noise.

This is independent of the measure, so that flags and the choice between overlapping mosaics mean the
same for all of them.
"""

from collections.abc import Iterable
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Floats
from skysift.measures.base import Pixels, TileArrays
from skysift.search.tiling import BLOCK_PIX, TileSlices, get_binned_slices, round_to_pixel

#: Blanks are stored in square cells of this side: one byte of `numpy.packbits`.
CELL_PIX = 8
#: Blanks further than this from a position do not affect its edge distance.
MAX_BLANK_DISTANCE_PIX = 256
#: Neighbouring pixels share a beam, so the noise is estimated from one in this many on each axis.
NOISE_STRIDE = 4


def has_blanks(pixels: Pixels) -> bool:
    """Return whether there is a NaN, found without making a mask."""
    return bool(np.isnan(pixels.min()))


def compute_tile_coverage(pixels: Pixels, *, with_noise: bool) -> TileArrays:
    """Reduce a core's pixels to what `Coverage` needs."""
    coverage = {}
    if has_blanks(pixels):
        blank = np.isnan(pixels)
        if blank.all():
            coverage["empty"] = np.array(True)
        columns = np.packbits(blank, axis=1)
        coverage["blank"] = np.bitwise_or.reduceat(columns, np.arange(0, len(pixels), CELL_PIX)) > 0
    if with_noise:
        coverage["noise"] = _estimate_block_noise(pixels)
    return coverage


def make_blank_coverage() -> TileArrays:
    """Return the coverage of a core that is not measured."""
    return {"empty": np.array(True), "blank": np.array(True)}


def _estimate_block_noise(pixels: Pixels) -> NDArray[np.float32]:
    """Return the median less the 16th percentile in each block: σ for noise, and little moved by emission.

    A map of noise or weights, which a directory may hold beside its mosaic, is smooth but far above zero.
    Its level is returned as its noise, so that its rows are never preferred to the mosaic's.
    """
    side = BLOCK_PIX // NOISE_STRIDE
    sample = pixels[::NOISE_STRIDE, ::NOISE_STRIDE].astype(np.float32)
    sample = np.pad(sample, [(0, -length % side) for length in sample.shape], constant_values=np.nan)
    rows, columns = (length // side for length in sample.shape)
    ordered = np.sort(sample.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, -1))
    count = np.count_nonzero(~np.isnan(ordered), axis=2, keepdims=True)
    low, median = (
        np.take_along_axis(ordered, (count * quantile).astype(np.intp), 2) for quantile in (0.16, 0.5)
    )
    noise = np.where(low > 10 * (median - low), 2 * low, median - low)
    return np.where(count >= 2 * side, noise, np.nan)[..., 0]


class Coverage:
    """The coverage of a whole image, assembled from that of its tiles."""

    def __init__(
        self, shape: tuple[int, int], tile_coverages: Iterable[tuple[TileSlices, TileArrays]]
    ) -> None:
        self.shape = shape
        blank = np.zeros([ceil(side / CELL_PIX) for side in shape], bool)
        noise = np.full([ceil(side / BLOCK_PIX) for side in shape], np.nan, np.float32)
        for core, coverage in tile_coverages:
            blank[get_binned_slices(core, CELL_PIX)] = coverage.get("blank", False)
            noise[get_binned_slices(core, BLOCK_PIX)] = coverage.get("noise", np.nan)
        self._noise = np.pad(noise, 1, constant_values=np.nan)
        self._blank_sums = None
        if blank.any():
            self._blank_sums = np.pad(blank, (1, 0)).cumsum(0, dtype=np.int32).cumsum(1, dtype=np.int32)

    def has_blanks_near(self, x: Floats, y: Floats, radius: Any) -> NDArray[np.bool_]:
        """Return whether there are blanks in the box of half-side ``radius`` round each position."""
        sums = self._blank_sums
        if sums is None:
            return np.zeros(len(x), bool)
        top, bottom = (self._get_bin_index(y + side * (radius - 0.5), 0, CELL_PIX) for side in (-1, 1))
        left, right = (self._get_bin_index(x + side * (radius - 0.5), 1, CELL_PIX) for side in (-1, 1))
        return sums[bottom + 1, right + 1] + sums[top, left] > sums[top, right + 1] + sums[bottom + 1, left]

    def compute_edge_distance(self, x: Floats, y: Floats) -> Floats:
        """Return the pixels from each position to the image's edge, or to a blank if one is nearer."""
        distance = np.minimum.reduce([x, y, self.shape[1] - 1 - x, self.shape[0] - 1 - y])
        indices = np.flatnonzero(self.has_blanks_near(x, y, MAX_BLANK_DISTANCE_PIX))
        for radius in range(MAX_BLANK_DISTANCE_PIX, 0, -CELL_PIX):
            indices = indices[self.has_blanks_near(x[indices], y[indices], radius)]
            distance[indices] = np.minimum(distance[indices], radius - CELL_PIX)
        return distance

    def get_local_noise(self, x: Floats, y: Floats) -> Floats:
        """Return the mean noise of the nine blocks round each position; infinite where there is none."""
        row, column = self._get_bin_index(y, 0, BLOCK_PIX), self._get_bin_index(x, 1, BLOCK_PIX)
        blocks = np.array([self._noise[row + j, column + i] for j in range(3) for i in range(3)], float)
        count = np.count_nonzero(~np.isnan(blocks), axis=0)
        return np.divide(np.nansum(blocks, axis=0), count, out=np.full(len(x), np.inf), where=count > 0)

    def _get_bin_index(self, position: Floats, axis: int, step: int) -> NDArray[np.intp]:
        return np.clip(round_to_pixel(position), 0, self.shape[axis] - 1) // step
