"""Choose the smoothing window: the one that maximises the difference between the classes' mean scores."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Floats
from skysift.measures.gzip.frames import GzipParameters
from skysift.study.dataset import LabelledSet
from skysift.study.features import resample_by_class, sample_by_class, score_frames
from skysift.study.metrics import compute_percentile_interval

PERCENTILES = (40, 50, 60, 70, 80, 90)
MAX_WINDOW = 25
_BOOTSTRAP_COUNT = 1000
#: The sweep over other percentiles, which is most of the work, uses at most this many of each class.
_MAX_SWEEP_CLASS_SIZE = 100


@dataclass(frozen=True)
class WindowCurves:
    """Each class's mean score and its standard error at windows 1, 2, ..., and the best window's gap."""

    window: int
    gap: float
    complex_mean: Floats
    complex_error: Floats
    simple_mean: Floats
    simple_error: Floats


@dataclass(frozen=True)
class PercentileCurves(WindowCurves):
    """The curves at another percentile, computed from this many ``sources``."""

    percentile: float
    sources: int


def make_window_parameters(widest: GzipParameters) -> list[GzipParameters]:
    """Return the parameters at each window from 1 to ``widest.window``."""
    return [replace(widest, window=window) for window in range(1, widest.window + 1)]


def find_best_window(scores: Floats, truth: NDArray[np.bool_]) -> int:
    """Return the window with the largest gap in class means. ``scores[:, i]`` is for window ``i + 1``."""
    return int(np.argmax(scores[truth].mean(axis=0) - scores[~truth].mean(axis=0))) + 1


def bootstrap_window_interval(
    scores: Floats, truth: NDArray[np.bool_], rng: np.random.Generator
) -> tuple[int, int]:
    """Return the percentile interval of the best window when each class is resampled with replacement."""
    resamples = (resample_by_class(truth, rng) for _ in range(_BOOTSTRAP_COUNT))
    low, high = compute_percentile_interval(
        [find_best_window(scores[rows], truth[rows]) for rows in resamples]
    )
    return int(np.floor(low)), int(np.ceil(high))


def compute_window_curves(scores: Floats, truth: NDArray[np.bool_]) -> WindowCurves:
    """Summarise each class's scores against window."""
    classes = scores[truth], scores[~truth]
    complex_mean, simple_mean = (group.mean(axis=0) for group in classes)
    complex_error, simple_error = (group.std(axis=0, ddof=1) / np.sqrt(len(group)) for group in classes)
    window = find_best_window(scores, truth)
    gap = complex_mean[window - 1] - simple_mean[window - 1]
    return WindowCurves(window, gap, complex_mean, complex_error, simple_mean, simple_error)


def sweep_percentiles(
    sources: LabelledSet, widest: GzipParameters, workers: int | None, rng: np.random.Generator
) -> list[PercentileCurves]:
    """Return the window curves at each of `PERCENTILES`."""
    rows = sample_by_class(sources.truth, (_MAX_SWEEP_CLASS_SIZE, _MAX_SWEEP_CLASS_SIZE), rng)
    frames, truth, sweep = [sources.frames[row] for row in rows], sources.truth[rows], []
    for percentile in PERCENTILES:
        scores = score_frames(frames, make_window_parameters(replace(widest, percentile=percentile)), workers)
        curves = compute_window_curves(scores.complexity, truth)
        sweep.append(PercentileCurves(**vars(curves), percentile=percentile, sources=len(rows)))
    return sweep
