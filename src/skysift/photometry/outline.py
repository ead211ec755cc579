"""Outlines as runs of pixels, which take little space and need no box."""

import numpy as np

from skysift.measures.jit import compile_kernel
from skysift.measures.resampling import Mask, Records

#: The pixels of row ``y`` from ``x_min`` to ``x_max``, inclusive.
PIXEL_RUN = np.dtype([("y", "i4"), ("x_min", "i4"), ("x_max", "i4")])


@compile_kernel
def encode_outline(mask: Mask, x0: float, y0: float, step: int) -> Records:
    """Return the runs, row by row, of a mask whose first sample is centred on pixel ``(x0, y0)``."""
    height, width = mask.shape
    left, top, count = round(x0 - (step - 1) / 2), round(y0 - (step - 1) / 2), 0
    for j in range(height):
        for i in range(width):
            count += mask[j, i] and (i == 0 or not mask[j, i - 1])
    runs, count = np.empty(count * step, PIXEL_RUN), 0
    for y in range(height * step):
        row = mask[y // step]
        for i in range(width):
            if row[i] and (i == 0 or not row[i - 1]):
                runs[count].y, runs[count].x_min, count = top + y, left + i * step, count + 1
            if row[i]:
                runs[count - 1].x_max = left + (i + 1) * step - 1
    return runs


def decode_outline(runs: Records, left: int, top: int, shape: tuple[int, int]) -> Mask:
    """Return the mask of ``runs`` in a box of this ``shape`` whose first pixel is ``(left, top)``."""
    runs = runs[(runs["y"] >= top) & (runs["y"] < top + shape[0])]
    edges = np.zeros((shape[0], shape[1] + 1), np.int8)
    np.add.at(edges, (runs["y"] - top, np.clip(runs["x_min"] - left, 0, shape[1])), 1)
    np.add.at(edges, (runs["y"] - top, np.clip(runs["x_max"] + 1 - left, 0, shape[1])), -1)
    return edges.cumsum(axis=1, dtype=np.int8)[:, :-1] > 0
