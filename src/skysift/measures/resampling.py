"""Smoothing and resampling between grids.

Every coarse grid has a sample on the centre of the whole image. Tiles therefore share their samples, and
flips and quarter turns map each grid onto itself.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.measures.jit import compile_helper, compile_kernel

type Values = NDArray[np.float32]
type Floats = NDArray[np.float64]
type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Records = NDArray[np.void]

FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
#: The area of a Gaussian of unit height and unit FWHM.
BEAM_AREA = 2 * math.pi / FWHM_PER_SIGMA**2
#: Significant samples are rare, so kernels test this many at once, in a vector, before they visit any.
_SCAN_BLOCK = 32
#: Gaussian filters are truncated at this many standard deviations.
TRUNCATE = 2.5


class SampledGrid(NamedTuple):
    """Samples ``step`` pixels apart. The image's centre lies at row ``cy`` and column ``cx`` of them."""

    values: NDArray[Any]
    cy: float
    cx: float
    step: int

    def with_values(self, values: Values) -> SampledGrid:
        """Return other values on the same grid."""
        return SampledGrid(values, self.cy, self.cx, self.step)

    def downsample(self, sigma_pix: float, ratio: int) -> SampledGrid:
        """Smooth with a Gaussian and keep every ``ratio``-th sample. Blanks count as 0 and stay blank."""
        values, cy, cx = _smooth_preserving_nan(self.values, self.cy, self.cx, ratio, sigma_pix / self.step)
        return SampledGrid(values, cy, cx, self.step * ratio)

    def upsample(self, finer: SampledGrid) -> Values:
        """Interpolate onto the grid from which this one was made."""
        out, ratio = np.empty(finer.values.shape, np.float32), self.step // finer.step
        return upsample_bilinear(self.values, out, finer.cy, finer.cx, self.cy, self.cx, ratio)

    def get_origin(self, shape: tuple[int, int]) -> tuple[float, float]:
        """Return the pixel ``(x, y)`` of the first sample, in an image of this shape."""
        return (shape[1] - 1) / 2 - self.cx * self.step, (shape[0] - 1) / 2 - self.cy * self.step


@compile_helper
def find_above(row: Values, start: int, limit: np.float32) -> int:
    """Return the first index from ``start`` whose absolute value exceeds ``limit``, or else the length."""
    if start < len(row) and abs(row[start]) > limit:
        return start
    while start + _SCAN_BLOCK <= len(row):
        count = np.int32(0)
        for i in range(_SCAN_BLOCK):
            count = np.int32(count + (abs(row[np.uint64(start + i)]) > limit))
        if count:
            break
        start += _SCAN_BLOCK
    while start < len(row) and not abs(row[start]) > limit:
        start += 1
    return start


@compile_helper
def count_below(ordered: NDArray[Any], value: float) -> int:
    """Return the index at which ``value`` would be inserted. It compiles faster than `np.searchsorted`."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@compile_helper
def select_rank(values: Values, rank: int) -> float:
    """Partition ``values`` about this rank, and return its value. Numba takes seconds to compile NumPy's."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j], i, j = values[j], values[i], i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
    return np.float64(values[rank])


@compile_helper
def copy_box(values: Values, top: int, left: int, height: int, width: int) -> Values:
    """Return a contiguous copy. It compiles much faster than that of a slice."""
    box = np.empty((height, width), np.float32)
    for j in range(height):
        source = values[top + j, left:]
        for i in range(width):
            box[j, i] = source[i]
    return box


@compile_helper
def _compute_filter_taps(
    length: int, centre: float, ratio: int, sigma: float
) -> tuple[int, Values, int, float]:
    """Along one axis: the first tap's index, the weights, and the new grid's length and centre."""
    first, count, new_centre = 0.0, length, centre
    if ratio > 1:
        new_centre = float(math.ceil(centre / ratio))
        first = centre - ratio * new_centre
        count = math.ceil((length - 1 - first) / ratio) + 1
    radius = TRUNCATE * sigma + 0.5
    start = math.ceil(first - radius)
    weights = np.empty(math.floor(first + radius) - start + 1, np.float32)
    total = 0.0
    for k in range(len(weights)):
        weights[k] = math.exp(-0.5 * ((start + k - first) / sigma) ** 2)
        total += weights[k]
    for k in range(len(weights)):
        weights[k] /= total
    return start, weights, count, new_centre


@compile_helper
def sum_shifted(
    target: Values, source: Values, start: int, offsets: Indices, weights: Values, has_blanks: bool
) -> None:
    """Set ``target[i]`` to the sum of ``weights[k] × source[start + offsets[k] + i]``.

    With ``has_blanks``, NaN counts as 0. Every filter is built on this loop. It takes four terms at a time,
    to load and store ``target`` less often.
    """
    zero, count = np.float32(0), len(weights)
    for i in range(len(target)):
        target[i] = zero
    for k in range(0, count, 4):
        k1, k2, k3 = min(k + 1, count - 1), min(k + 2, count - 1), min(k + 3, count - 1)
        w0, w1 = weights[k], weights[k1] if k + 1 < count else zero
        w2, w3 = weights[k2] if k + 2 < count else zero, weights[k3] if k + 3 < count else zero
        # Unsigned indices spare Numba's test for negative ones, which would prevent vectorisation.
        o0, o1 = np.uint64(start + offsets[k]), np.uint64(start + offsets[k1])
        o2, o3 = np.uint64(start + offsets[k2]), np.uint64(start + offsets[k3])
        for i in range(np.uint64(len(target) if has_blanks else 0)):
            a, b, c, d = source[o0 + i], source[o1 + i], source[o2 + i], source[o3 + i]
            first = w0 * (a if a == a else zero) + w1 * (b if b == b else zero)
            target[i] += first + (w2 * (c if c == c else zero) + w3 * (d if d == d else zero))
        for i in range(np.uint64(0 if has_blanks else len(target))):
            first = w0 * source[o0 + i] + w1 * source[o1 + i]
            target[i] += first + (w2 * source[o2 + i] + w3 * source[o3 + i])


@compile_helper
def count_blanks(row: Values) -> int:
    count = np.int32(0)
    for i in range(len(row)):
        count = np.int32(count + (row[i] != row[i]))
    return int(count)


@compile_kernel
def smooth_and_decimate(
    values: Values, cy: float, cx: float, ratio: int, sigma: float
) -> tuple[Values, float, float]:
    """Return Gaussian-weighted sums at every ``ratio``-th sample, with the new grid's centre."""
    height, width = values.shape
    top, down, rows, cy = _compute_filter_taps(height, cy, ratio, sigma)
    left, across, columns, cx = _compute_filter_taps(width, cx, ratio, sigma)
    # A row is split into `ratio` interleaved phases, so that each tap reads consecutive samples.
    phase_length = columns + len(across) // ratio + 2
    out, padded = np.empty((rows, columns), np.float32), np.empty(phase_length * ratio - left, np.float32)
    phases = np.empty(len(padded), np.float32) if ratio > 1 else padded
    row_offsets, tap_offsets = np.empty(len(down), np.int64), np.empty(len(across), np.int64)
    for i in range(len(padded)):
        padded[i] = 0
    for k in range(len(down)):
        row_offsets[k] = k * width
    for k in range(len(across)):
        tap_offsets[k] = k % ratio * phase_length + k // ratio
    source, line, has_blanks = values.reshape(-1), padded[-left : width - left], height < 0
    for j in range(rows):
        first = top + j * ratio
        taps = slice(max(0, -first), max(min(len(down), height - first), 0))
        sum_shifted(line, source, first * width, row_offsets[taps], down[taps], has_blanks)
        if not has_blanks and count_blanks(line):
            has_blanks = True
            sum_shifted(line, source, first * width, row_offsets[taps], down[taps], has_blanks)
        for phase in range(np.uint64(ratio if ratio > 1 else 0)):
            for i in range(np.uint64(phase_length)):
                phases[phase * np.uint64(phase_length) + i] = padded[i * np.uint64(ratio) + phase]
        sum_shifted(out[j], phases, 0 * first, tap_offsets, across, j < 0)
    return out, cy, cx


@compile_helper
def apply_gaussian_filter(values: Values, sigma: float) -> Values:
    """Return Gaussian-weighted sums at every sample."""
    # A literal 1 would make Numba compile `smooth_and_decimate` a second time.
    return smooth_and_decimate(values, 0.0, 0.0, min(len(values), 1), sigma)[0]


@compile_kernel
def _smooth_preserving_nan(
    values: Values, cy: float, cx: float, ratio: int, sigma: float
) -> tuple[Values, float, float]:
    """As `smooth_and_decimate`, but a new sample is blank if the old ones at its position are."""
    out, new_cy, new_cx = smooth_and_decimate(values, cy, cx, ratio, sigma)
    height, width = values.shape
    for j in range(out.shape[0]):
        y = min(max(cy + (j - new_cy) * ratio, 0.0), height - 1.0)
        above, below = values[int(y)], values[int(y + 0.5)]
        for i in range(out.shape[1] if count_blanks(above) else 0):
            x = min(max(cx + (i - new_cx) * ratio, 0.0), width - 1.0)
            left, right = int(x), int(x + 0.5)
            if (
                math.isnan(above[left])
                and math.isnan(above[right])
                and math.isnan(below[left])
                and math.isnan(below[right])
            ):
                out[j, i] = np.nan
    return out, new_cy, new_cx


@compile_kernel
def upsample_bilinear(
    coarse: Values, out: Values, cy: float, cx: float, from_cy: float, from_cx: float, ratio: int
) -> Values:
    """Interpolate onto ``out``, a grid ``ratio`` times finer with its centre at ``(cy, cx)``."""
    (rows, columns), (height, width) = coarse.shape, out.shape
    stretched = np.empty((rows, width), np.float32)
    lefts, rights, fractions = (
        np.empty(width, np.uint32),
        np.empty(width, np.uint32),
        np.empty(width, np.float32),
    )
    for i in range(width):
        offset = i - cx + from_cx * ratio
        k = int(offset / ratio)
        lefts[i], rights[i], fractions[i] = k, min(k + 1, columns - 1), (offset - k * ratio) / ratio
    for j in range(rows):
        source, target = coarse[j], stretched[j]
        for i in range(width):
            target[i] = source[lefts[i]] + fractions[i] * (source[rights[i]] - source[lefts[i]])
    for j in range(height):
        offset = j - cy + from_cy * ratio
        k = int(offset / ratio)
        fraction = np.float32((offset - k * ratio) / ratio)
        before, after, target = stretched[k], stretched[min(k + 1, rows - 1)], out[j]
        for i in range(width):
            target[i] = before[i] + fraction * (after[i] - before[i])
    return out
