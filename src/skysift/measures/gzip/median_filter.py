"""The compiled steps between a frame of pixels and the bytes that are compressed."""

import numpy as np
from numpy.typing import NDArray

from skysift.measures.jit import compile_helper, compile_kernel

type Bytes = NDArray[np.uint8]
type Integers = NDArray[np.int64]
type Floats = NDArray[np.float64]

#: What is measured on each frame. `~skysift.measures.gzip.frames.FrameScores` describes the fields.
FRAME_STATISTICS = np.dtype(
    [
        ("snr", np.float64),
        ("blank_fraction", np.float64),
        ("contrast", np.float64),
        ("level_step", np.float64),
        ("background", np.uint8),
        ("is_peak_retained", np.bool_),
    ],
    align=True,
)


@compile_kernel
def smooth_frames(
    pixels: Floats,
    origins: Integers,
    rescale: bool,
    window: int,
    quantile: float,
    out: Bytes,
    statistics: NDArray[np.void],
) -> None:
    """Fill ``out[i]`` with the smoothed frame whose first pixel is at row and column ``origins[i]``.

    ``statistics[i]`` gets its `FRAME_STATISTICS`.
    """
    count, height, width = out.shape
    levels = np.empty((height, width), np.uint8)
    padded = np.empty((height + window - 1, width + window - 1), np.uint8)
    rows, columns = _get_reflected_indices(height, window), _get_reflected_indices(width, window)
    histogram = np.empty(256, np.int64)
    for i in range(count):
        blank_count, step = _quantise_frame(pixels, origins[i, 0], origins[i, 1], rescale, levels)
        _count_levels(levels, histogram)
        lowest = _get_percentile_level(histogram, levels.size, quantile)
        trough, peak = (
            _get_level_at_rank(histogram, blank_count),
            _get_level_at_rank(histogram, levels.size - 1),
        )
        background = _get_level_at_rank(histogram, (levels.size + blank_count) // 2)
        for y in range(len(rows)):
            source, target = levels[rows[y]], padded[y]
            for x in range(len(columns)):
                level = source[columns[x]]
                target[x] = level if level >= lowest else 0
        _apply_median_filter(padded, window, histogram, out[i])
        record = statistics[i]
        record["snr"], record["blank_fraction"] = _compute_snr(out[i]), blank_count / levels.size
        record["contrast"] = np.log((peak - background + 0.5) / (background - trough + 0.5))
        record["is_peak_retained"] = _is_peak_retained(levels, peak, out[i])
        record["background"], record["level_step"] = background, step


@compile_helper
def _get_reflected_indices(length: int, window: int) -> NDArray[np.uint32]:
    """Return the source index of each pixel on a padded axis, as in SciPy's mode "reflect"."""
    indices = np.empty(length + window - 1, np.uint32)
    for i in range(len(indices)):
        folded = (i - window // 2) % (2 * length)
        indices[i] = min(folded, 2 * length - 1 - folded)
    return indices


@compile_helper
def _quantise_frame(pixels: Floats, top: int, left: int, rescale: bool, levels: Bytes) -> tuple[int, float]:
    """Make a frame 8-bit. Return its number of blanks, and the step from one level to the next."""
    height, width = levels.shape
    low, high, blank_count = np.inf, -np.inf, 0
    for y in range(height):
        for value in pixels[top + y, left : left + width]:
            if abs(value) < np.inf:
                low, high = min(low, value), max(high, value)
            else:
                blank_count += 1
    for y in range(height):
        source, target = pixels[top + y, left : left + width], levels[y]
        for x in range(width):
            level = np.rint((source[x] - low) / (high - low) * 255) if rescale else source[x]
            # Blanks and constant frames give NaN or infinity here, which fail the comparison.
            target[x] = np.int32(level if abs(level) < 256 else 0.0)
    return blank_count, (high - low) / 255 if rescale else 1.0


@compile_helper
def _count_levels(levels: Bytes, histogram: Integers) -> None:
    histogram.fill(0)
    for level in levels.flat:
        histogram[level] += 1


@compile_helper
def _get_level_at_rank(histogram: Integers, rank: int) -> int:
    """Return the level at 0-based ``rank`` in the sorted pixels."""
    for level in range(255):
        rank -= histogram[level]
        if rank < 0:
            return level
    return 255


@compile_helper
def _get_percentile_level(histogram: Integers, count: int, quantile: float) -> int:
    """Return the lowest level not below ``numpy.percentile``, whose rounding this repeats."""
    position = (count - 1) * quantile
    rank = int(position)
    below, above = (
        _get_level_at_rank(histogram, rank),
        _get_level_at_rank(histogram, min(rank + 1, count - 1)),
    )
    fraction, gap = position - rank, above - below
    return int(np.ceil(below + gap * fraction if fraction < 0.5 else above - gap * (1 - fraction)))


@compile_helper
def _is_peak_retained(levels: Bytes, level: int, smoothed: Bytes) -> bool:
    """Whether the smoothed frame is nonzero anywhere that the frame had this level."""
    is_retained = False
    for y in range(levels.shape[0]):
        for x in range(levels.shape[1]):
            is_retained |= (levels[y, x] == level) & (smoothed[y, x] > 0)
    return is_retained


@compile_helper
def _apply_median_filter(padded: Bytes, window: int, histogram: Integers, out: Bytes) -> None:
    """Median-filter a frame that is mostly zeros.

    The median is 0 unless half of the window is nonzero, so each row is filtered only from the first
    to the last column where that holds.
    """
    height, width = out.shape
    min_nonzero_count = window * window - window * window // 2
    nonzero_counts = np.zeros(padded.shape[1], np.int32)  # per column, over the window's rows
    out.fill(0)
    for y in range(1 - window, height):
        for x in range(len(nonzero_counts)):
            nonzero_counts[x] += padded[y + window - 1, x] > 0
        if y < 0:
            continue
        first, last, total = width, -1, 0
        for x in range(window - 1):
            total += nonzero_counts[x]
        for x in range(width):
            total += nonzero_counts[x + window - 1]
            if total >= min_nonzero_count:
                first, last = min(first, x), x
            total -= nonzero_counts[x]
        if last >= 0:
            _filter_row(padded[y : y + window], first, last, histogram, out[y])
        for x in range(len(nonzero_counts)):
            nonzero_counts[x] -= padded[y, x] > 0


@compile_helper
def _filter_row(band: Bytes, first: int, last: int, histogram: Integers, out: Bytes) -> None:
    """Move a histogram along a band of rows, and follow its median (Huang, Yang & Tang 1979)."""
    window = len(band)
    rank = window * window // 2
    histogram.fill(0)
    median, below = 0, 0
    for x in range(first + 1 - window, last + 1):
        for y in range(window):
            level = band[y, x + window - 1]
            histogram[level] += 1
            below += level < median
        if x < first:
            continue
        while below > rank:
            median -= 1
            below -= histogram[median]
        while below + histogram[median] <= rank:
            below += histogram[median]
            median += 1
        out[x] = median
        for y in range(window):
            level = band[y, x]
            histogram[level] -= 1
            below -= level < median


@compile_helper
def _compute_snr(frame: Bytes) -> float:
    """Return the mean over standard deviation, and 0 for a constant frame."""
    total, squares = np.int64(0), np.int64(0)
    for level in frame.flat:
        total += np.int64(level)
        squares += np.int64(level) ** 2
    scaled_variance = float(frame.size) * squares - float(total) ** 2
    return total / np.sqrt(scaled_variance) if scaled_variance > 0 else 0.0
