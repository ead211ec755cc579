"""Square stamps of an image and of its score map, on one grid."""

from math import ceil, floor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.io.images.reader import Image
from skysift.measures.base import ScoreMap
from skysift.measures.resampling import Mask, Records
from skysift.photometry.outline import decode_outline

#: A wider stamp is binned down to at most this side.
MAX_SIDE = 512
#: Pixels read at once for a binned stamp.
_STRIP_PIXELS = 2**22


class StampGrid(NamedTuple):
    """``side`` by ``side`` bins of ``step`` pixels, the first of which starts at pixel ``(left, top)``."""

    left: int
    top: int
    side: int
    step: int

    @classmethod
    def from_centre(cls, x: float, y: float, width_pix: float) -> StampGrid:
        step = max(1, ceil(width_pix / MAX_SIDE))
        side = max(1, ceil(width_pix / step))
        return cls(floor(x - side * step / 2 + 1), floor(y - side * step / 2 + 1), side, step)

    def get_bin_centres(self, start: int) -> NDArray[np.float64]:
        """Return the bins' centres along the axis that starts at ``start``."""
        return start + (self.step - 1) / 2 + self.step * np.arange(self.side, dtype=np.float64)


def read_stamp(image: Image, grid: StampGrid) -> NDArray[np.floating]:
    """Return the mean of each bin, or NaN where it is all blank or outside the image."""
    width = grid.side * grid.step
    columns, bottom = slice(grid.left, grid.left + width), grid.top + width
    if grid.step == 1:
        return image.read_padded(slice(grid.top, bottom), columns)
    height = grid.step * ceil(_STRIP_PIXELS / (width * grid.step))
    strips = []
    for top in range(grid.top, bottom, height):
        bins = image.read_padded(slice(top, min(top + height, bottom)), columns)
        bins = bins.reshape(-1, grid.step, grid.side, grid.step)
        count = np.count_nonzero(~np.isnan(bins), axis=(1, 3))
        strips.append(np.nansum(bins, axis=(1, 3)) / np.where(count, count, np.nan))
    return np.concatenate(strips).astype(np.float32)


def sample_outline(runs: Records, grid: StampGrid) -> Mask:
    """Return the bins of a stamp's grid that hold any pixel of an outline."""
    binned = runs.copy()
    for name, start in (("y", grid.top), ("x_min", grid.left), ("x_max", grid.left)):
        binned[name] = (runs[name] - start) // grid.step
    return decode_outline(binned, 0, 0, (grid.side, grid.side))


def sample_map(score_map: ScoreMap, grid: StampGrid) -> NDArray[np.floating]:
    """Interpolate a score map linearly onto a stamp's grid."""
    height, width = score_map.values.shape
    above, below, row_weights = _get_interpolation_weights(
        (grid.get_bin_centres(grid.top) - score_map.y0) / score_map.step, height
    )
    left, right, column_weights = _get_interpolation_weights(
        (grid.get_bin_centres(grid.left) - score_map.x0) / score_map.step, width
    )
    part = score_map.values[:, left[0] : right[-1] + 1]
    rows = part[above] * (1 - row_weights[:, None]) + part[below] * row_weights[:, None]
    return rows[:, left - left[0]] * (1 - column_weights) + rows[:, right - left[0]] * column_weights


def _get_interpolation_weights(
    position: NDArray[np.float64], length: int
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    position = np.clip(position, 0, length - 1)
    before = position.astype(np.intp)
    return before, np.ceil(position).astype(np.intp), (position - before).astype(np.float32)
