"""The blind scan: slide the frame over an image and keep the frames that noise does not explain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.measures.base import ScoreMap
from skysift.measures.gzip.frames import FrameScores, GzipParameters, get_empty_frame_size
from skysift.measures.gzip.grouping import Emission
from skysift.measures.gzip.median_filter import Floats, Integers

#: Frames start every quarter of their width.
STEPS_PER_FRAME = 4
#: Blanks count towards the percentile, so more noise is retained beside them. With frames a quarter
#: apart, those with at most this fraction of blanks still cover every pixel along a straight border.
_MAX_BLANK_FRACTION = 1 / STEPS_PER_FRAME
#: With a larger fraction of blanks, a frame needs a significant peak to be listed.
_NEGLIGIBLE_BLANK_FRACTION = 0.02
#: The factors by which a frame must exceed the 99th percentile of the noise.
_SCORE_MARGIN = 1.7
_CONTRAST_MARGIN = 2.5
#: The factor by which it must exceed the highest score of the noise.
_MAXIMUM_MARGIN = 1.25
#: Lower limits of both thresholds, for noise that smoothing seldom retains and that so has a long tail.
#: The excess is in sizes of an empty frame; the contrast is a peak of about 7σ.
_MIN_EXCESS = 4
_MIN_CONTRAST = np.log(2.0)
#: Hysteresis, in units of either threshold: if one frame exceeds the first, all above the second are listed.
_SEED_SIGNIFICANCE, _LISTED_SIGNIFICANCE = 1.4, 0.7
#: With fewer noise-only frames than this, no score is significant by itself.
_MIN_NOISE_FRAMES = 8


class MeasuredFrames(NamedTuple):
    """What a search keeps of each frame: its first row and column, part of `FrameScores`, its emission."""

    origin: Integers
    complexity: Integers
    snr: Floats
    blank_fraction: Floats
    contrast: Floats
    is_peak_retained: NDArray[np.bool_]
    emission: Emission


def get_stride(parameters: GzipParameters) -> int:
    """Return the pixels between one frame and the next."""
    return max(1, parameters.crop // STEPS_PER_FRAME)


def get_frame_shape(shape: tuple[int, int], parameters: GzipParameters) -> tuple[int, int]:
    """Return the frame's rows and columns in an image of this shape."""
    return min(shape[0], parameters.crop), min(shape[1], parameters.crop)


def get_frame_origins(
    shape: tuple[int, int], parameters: GzipParameters, core: tuple[slice, slice] | None = None
) -> Integers:
    """Return the first row and column of every frame of an image, or of those centred in ``core``.

    The grid belongs to the image, so tiling cannot change it. The last frame on each axis ends at the edge.
    """
    axes = []
    for axis, side in enumerate(get_frame_shape(shape, parameters)):
        last = shape[axis] - side
        starts = np.append(np.arange(0, last, get_stride(parameters)), last)
        if core is not None:
            starts = starts[(core[axis].start <= starts + side // 2) & (starts + side // 2 < core[axis].stop)]
        axes.append(starts)
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)


def select_disjoint_frames(origins: Integers, parameters: GzipParameters) -> Integers:
    """Return the origins of the frames that cover the image once, without overlap."""
    return origins[(origins % (STEPS_PER_FRAME * get_stride(parameters)) == 0).all(axis=1)]


def is_noise_only(frames: FrameScores) -> NDArray[np.bool_]:
    """Return which frames hold neither blanks nor a significant peak or trough."""
    return (frames.blank_fraction <= _NEGLIGIBLE_BLANK_FRACTION) & (abs(frames.contrast) < _MIN_CONTRAST)


def get_valid_frame_mask(frames: MeasuredFrames) -> NDArray[np.bool_]:
    """Return which frames have few enough blanks to be compared with each other."""
    return frames.blank_fraction <= min(frames.blank_fraction.min() + _MAX_BLANK_FRACTION, 0.999)


def select_significant_frames(frames: MeasuredFrames, noise_scores: Integers, pixel_count: int) -> Integers:
    """Return the indices of the frames that noise does not explain, in row-major order.

    Noise is symmetric about zero and emission is not, so ``noise_scores``, from the negated image, sample
    the noise at any level and beam. A frame must exceed them in score, as faint diffuse emission does, or
    in contrast, as a significant peak does.
    """
    is_valid, empty_size = get_valid_frame_mask(frames), get_empty_frame_size(pixel_count)
    if not is_valid.any():
        return np.empty(0, np.int64)
    score_threshold = max(_MIN_EXCESS * empty_size, _compute_noise_threshold(noise_scores - empty_size))
    contrast_threshold = max(_MIN_CONTRAST, _CONTRAST_MARGIN * np.percentile(-frames.contrast[is_valid], 99))
    is_filled = frames.blank_fraction <= _NEGLIGIBLE_BLANK_FRACTION
    significance = np.maximum(
        is_filled * (frames.complexity - empty_size) / score_threshold,
        frames.is_peak_retained * frames.contrast / contrast_threshold,
    )
    significance[~is_valid | (frames.emission["main_flux"] == 0)] = 0
    has_seed = significance.max() > _SEED_SIGNIFICANCE
    indices = np.flatnonzero(has_seed & (significance > _LISTED_SIGNIFICANCE))
    rows, columns = frames.origin[indices].T
    return indices[np.lexsort((columns, rows))]


def build_score_map(frames: MeasuredFrames, shape: tuple[int, int], parameters: GzipParameters) -> ScoreMap:
    """Return each frame's score at its centre, and NaN where it had too many blanks."""
    stride = get_stride(parameters)
    rows, columns = (-(-frames.origin // stride)).T
    values = np.full((rows.max() + 1, columns.max() + 1), np.nan, np.float32)
    values[rows, columns] = np.where(get_valid_frame_mask(frames), frames.complexity, np.nan)
    height, width = get_frame_shape(shape, parameters)
    return ScoreMap(values, stride, (width - 1) / 2, (height - 1) / 2)


def _compute_noise_threshold(excess: Integers) -> float:
    """Return a level that noise will not reach. The second term rises with the area searched."""
    if len(excess) < _MIN_NOISE_FRAMES:
        return np.inf
    return float(max(_SCORE_MARGIN * np.percentile(excess, 99), _MAXIMUM_MARGIN * excess.max()))
