"""Score frames cut from an array. Every use of the gzip measure calls `score_frames`."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.measures.base import Pixels
from skysift.measures.gzip.median_filter import FRAME_STATISTICS, Bytes, Floats, Integers, smooth_frames

#: The widest smoothing window. The paper's widest is 25 pixels, in a frame of 64.
MAX_WINDOW = 256
#: Pixels smoothed in one call: enough to amortise Python's overhead, few enough to fit the CPU cache.
BATCH_PIXELS = 2**17
#: zlib's ``wbits`` for a gzip header and the usual 32 kB of history.
_GZIP_WBITS = 31


@dataclass(frozen=True)
class GzipParameters:
    """The measure's settings, validated.

    Attributes
    ----------
    window
        Side of the median filter in pixels; 1 means no smoothing.
    percentile
        Values below this percentile of the frame are set to 0.
    crop
        Side of the frame in pixels.
    """

    window: int = 10
    percentile: float = 90
    crop: int = 64

    def __post_init__(self) -> None:
        if not (isinstance(self.window, Integral) and 1 <= self.window <= MAX_WINDOW):
            raise ValueError(f"window must be an integer from 1 to {MAX_WINDOW}, not {self.window!r}")
        if not (isinstance(self.percentile, Real) and 0 <= self.percentile <= 100):
            raise ValueError(f"percentile must be a number from 0 to 100, not {self.percentile!r}")
        if not (isinstance(self.crop, Integral) and self.crop >= 1):
            raise ValueError(f"crop must be an integer number of pixels, at least 1, not {self.crop!r}")


class FrameScores(NamedTuple):
    """Smoothed frames and what was measured on each.

    Attributes
    ----------
    contrast
        Log of the peak's height over the trough's depth, before smoothing. Noise gives about 0.
    is_peak_retained
        Whether the smoothed frame is nonzero at the peak.
    background, level_step
        The median 8-bit level before smoothing, and one level in the image's own unit.
    """

    smoothed: Bytes
    complexity: Integers
    snr: Floats
    blank_fraction: Floats
    contrast: Floats
    is_peak_retained: NDArray[np.bool_]
    background: Bytes
    level_step: Floats


def score_frames(
    pixels: Pixels, origins: Integers, shape: tuple[int, int], parameters: GzipParameters
) -> Iterator[FrameScores]:
    """Score the frames of ``shape`` that start at each row and column in ``origins``, in batches.

    Parts of a frame beyond the array are blank. There is always at least one batch, which may be empty.
    """
    rescale = pixels.dtype != np.uint8
    pad_before = -origins.min(axis=0, initial=0)
    pad_after = (origins + shape - pixels.shape).max(axis=0, initial=0)
    # One type and layout for every caller, so that the kernel is compiled once.
    values = np.require(pixels, np.float64, ["C", "W", "E"])
    if pad_before.any() or pad_after.any():
        values = np.pad(values, np.transpose([pad_before, pad_after]), constant_values=np.nan)
    origins = np.ascontiguousarray(origins + pad_before, np.int64)
    window, quantile = int(parameters.window), float(parameters.percentile) / 100
    batch_size = get_batch_size(shape)
    for start in range(0, max(len(origins), 1), batch_size):
        batch = origins[start : start + batch_size]
        smoothed, statistics = (
            np.empty((len(batch), *shape), np.uint8),
            np.empty(len(batch), FRAME_STATISTICS),
        )
        smooth_frames(values, batch, rescale, window, quantile, smoothed, statistics)
        columns = {name: statistics[name] for name in FRAME_STATISTICS.names or ()}
        yield FrameScores(smoothed, _compute_compressed_sizes(smoothed), **columns)


def get_batch_size(shape: tuple[int, int]) -> int:
    """Return how many frames of this shape to process together."""
    return max(1, BATCH_PIXELS // (shape[0] * shape[1]))


@lru_cache(maxsize=64)
def get_empty_frame_size(pixel_count: int) -> int:
    """Return the score of a frame that smooths to all zeros."""
    return len(zlib.compress(bytes(pixel_count), 9, _GZIP_WBITS))


def _compute_compressed_sizes(smoothed: Bytes) -> Integers:
    # Most frames are all zeros. zlib releases the GIL for the rest.
    sizes = np.full(len(smoothed), get_empty_frame_size(smoothed.shape[1] * smoothed.shape[2]), np.int64)
    nonzero = np.flatnonzero(smoothed.max(axis=(1, 2)))
    sizes[nonzero] = [len(zlib.compress(smoothed[i].data, 9, _GZIP_WBITS)) for i in nonzero]
    return sizes
