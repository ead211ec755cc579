"""Detection of fill values: zeros or another constant in the unobserved parts of an image.

Noise has no long runs of one value, so a fill value appears as a straight run of equal pixels. Only when a
region has such a run is the rest of the image sampled, to distinguish fill from constant areas of data.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from skysift.io.images.stores import Pixels, Store

type Mask = NDArray[np.bool_]

#: The minimum length of a run in a row or column: by default, and for coarsely quantised noise.
#: Each is a power of two plus one.
SHORT_RUN, LONG_RUN = 9, 33
#: The mask grows this many pixels beyond the runs, through equal values, to cover a stepped boundary.
_GROWTH_PIXELS = 4
_MAX_SAMPLE_PIXELS = 2**20
_SAMPLE_ROW_COUNT = 24


@dataclass(frozen=True)
class FillValues:
    """The values that are blank in an image wherever ``run_length`` of them are adjacent in a line."""

    values: Pixels
    run_length: int = SHORT_RUN

    def compute_mask(self, pixels: Pixels) -> Mask:
        """Compute where ``pixels`` are fill. Valid only beyond `get_margin` from the edge of a region."""
        is_fill = _compute_run_mask(pixels, self.run_length) | _compute_run_mask(pixels.T, self.run_length).T
        is_fill[is_fill] = np.isin(pixels[is_fill], self.values)
        if is_fill.any():
            equal_vertically, equal_horizontally = pixels[1:] == pixels[:-1], pixels[:, 1:] == pixels[:, :-1]
            for _ in range(_GROWTH_PIXELS):
                previous = is_fill.copy()
                is_fill[1:] |= previous[:-1] & equal_vertically
                is_fill[:-1] |= previous[1:] & equal_vertically
                is_fill[:, 1:] |= previous[:, :-1] & equal_horizontally
                is_fill[:, :-1] |= previous[:, 1:] & equal_horizontally
        return is_fill


def get_margin(run_length: int) -> int:
    """Return the greatest distance at which one pixel affects whether another is fill."""
    return run_length - 1 + _GROWTH_PIXELS


def may_have_runs(pixels: Pixels) -> bool:
    """Return true for all C-ordered ``pixels`` that contain a run, and for few others."""
    flat = pixels.ravel()
    return any(_find_run_starts(flat, SHORT_RUN, step).any() for step in (1, pixels.shape[1]))


def _find_run_starts(pixels: Pixels, run_length: int, step: int = 1) -> Mask:
    """Find where a run starts along the first axis, by doubling the length checked."""
    equal, span = pixels[step:] == pixels[:-step], 1
    while span < run_length - 1 and (span > 1 or equal.any()):
        equal = equal[span * step :] & equal[: -span * step]
        span *= 2
    return equal


def _compute_run_mask(pixels: Pixels, run_length: int) -> Mask:
    """Compute which pixels are part of a run along the first axis."""
    starts, inside = _find_run_starts(pixels, run_length), np.zeros_like(pixels, dtype=bool)
    inside[: len(starts)] = starts
    for shift in (1, *(2**power for power in range((run_length - 1).bit_length() - 1))):
        inside[shift:] |= inside[:-shift].copy(order="K")
    return inside


def detect_fill_values(store: Store) -> FillValues:
    """Detect the possible fill values of a whole image.

    They are zero and the values on the boundary of the finite data, which excludes a saturated peak. An
    image that is clipped from below, or has no noise, has none.
    """
    sample = _read_sample_rows(store)
    finite = np.isfinite(sample)
    sample[~finite] = np.nan
    has_data = finite.any(axis=1)
    if not has_data.any():
        return FillValues(np.zeros(1))
    sample, finite = sample[has_data], finite[has_data]
    rows, first, from_end = np.arange(len(sample)), finite.argmax(axis=1), finite[:, ::-1].argmax(axis=1)
    boundary = np.concatenate([[0], sample[0], sample[-1], sample[rows, first], sample[rows, -1 - from_end]])
    if _has_lower_bound(sample[finite]):
        return FillValues(np.zeros(0))
    return FillValues(
        np.unique(boundary[np.isfinite(boundary)]), LONG_RUN if _is_quantised(sample) else SHORT_RUN
    )


def _is_quantised(sample: Pixels) -> bool:
    """Return whether neighbours outside the fill are often equal, as in quantised or upsampled data."""
    values, repeated = sample[:, 1:], sample[:, 1:] == sample[:, :-1]
    if not repeated.any():
        return False
    levels, counts = np.unique(values[repeated], return_counts=True)
    is_eligible = (
        np.isfinite(values) & (values != levels[counts.argmax()]) & ~_compute_run_mask(values.T, LONG_RUN).T
    )
    return bool(np.count_nonzero(repeated & is_eligible) > 0.15 * np.count_nonzero(is_eligible))


#: For large files, which a worker reopens for each tile.
detect_fill_values_cached = lru_cache(maxsize=64)(detect_fill_values)


def _read_sample_rows(store: Store) -> Pixels:
    """Read a small image whole, or rows of a large one that are constant only if the image is."""
    height, width = store.shape
    step = max(1, _MAX_SAMPLE_PIXELS // width)
    if height <= step:
        return store.read(slice(0, height), slice(0, width))
    rows = np.unique(np.linspace(0, height - 1, _SAMPLE_ROW_COUNT).astype(int)).tolist()
    sample = np.concatenate([store.read(slice(row, row + 1), slice(0, width)) for row in rows])
    for top in range(0, height, step) if _is_constant(sample) else ():
        row_block = store.read(slice(top, min(top + step, height)), slice(0, width))
        if not _is_constant(extended_sample := np.concatenate([sample[:1], row_block, sample[1:]])):
            return extended_sample
    return sample


def _is_constant(pixels: Pixels) -> bool:
    finite = pixels[np.isfinite(pixels)]
    return bool((finite == finite[:1]).all())


def _has_lower_bound(values: Pixels) -> bool:
    """Return whether the minimum is a lower bound, from clipping or from a model without noise.

    A fill value can be the minimum too: −999, or zero around a single-dish map with an offset. In that case
    the density of the other values falls towards their minimum; above a lower bound it peaks there.
    """
    minimum = values.min()
    above = values[values > minimum].astype(np.float64)
    if not 0 < above.size <= (0.99 if minimum >= 0 else 0.5) * values.size:
        return False
    start, median = above.min(), np.median(above)
    return above.size < 100 or bool(np.mean(above <= start + (median - start) / 4) > 0.08)
