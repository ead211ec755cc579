"""Synthetic doubles: are two simple sources side by side enough to score as complex?"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from astropy.stats import mad_std
from numpy.typing import NDArray
from scipy import ndimage

from skysift.array_types import Floats
from skysift.measures.base import Pixels
from skysift.measures.gzip.api import crop_centre
from skysift.measures.gzip.frames import GzipParameters
from skysift.study.dataset import LabelledSet
from skysift.study.features import FeatureTable, score_frames

DOUBLE_COUNT = 300
#: A real double's second peak has at least this fraction of its first, and this many times the noise.
_MIN_PEAK_FRACTION, _MIN_PEAK_SIGMA = 0.2, 5.0


@dataclass(frozen=True)
class DoubleResults:
    """The numbers of synthetic and real doubles, and the mean simple, double and complex scores."""

    count: int
    real_doubles: int
    median_separation_pix: float
    mean: dict[str, float]


def compare_synthetic_doubles(
    sources: LabelledSet,
    features: FeatureTable,
    parameters: GzipParameters,
    workers: int | None,
    rng: np.random.Generator,
) -> tuple[DoubleResults, Floats]:
    """Return the mean scores of simple sources, pairs of them and complex ones, and each pair's score."""
    complex_frames = list(compress(sources.frames, features.truth))
    simple_frames = list(compress(sources.frames, ~features.truth))
    measured = measure_separations(complex_frames)
    separations = measured if len(measured) else np.array([min(simple_frames[0].shape) / 4])
    frames = make_doubles(simple_frames, separations, rng)
    double_scores = score_frames(frames, [parameters], workers).complexity.ravel()
    scores = features.get_gzip_scores(parameters.window).complexity
    groups = {"simple": scores[~features.truth], "double": double_scores, "complex": scores[features.truth]}
    means = {name: group.mean() for name, group in groups.items()}
    return DoubleResults(len(frames), len(measured), float(np.median(separations)), means), double_scores


def measure_separations(frames: Sequence[Pixels]) -> Floats:
    """Return the distance in pixels between the two brightest peaks, in each frame that has two."""
    return np.array([distance for frame in frames if (distance := _measure_peak_separation(frame))])


def make_doubles(simple: Sequence[Pixels], separations: Floats, rng: np.random.Generator) -> list[Pixels]:
    """Join simple sources of like brightness in pairs, at a random angle and one of the separations."""
    order = np.argsort([_get_central_peak(_subtract_background(frame)) for frame in simple], kind="stable")
    pairs = zip(
        rng.integers(len(simple) - 1, size=DOUBLE_COUNT), rng.choice(separations, DOUBLE_COUNT), strict=True
    )
    return [
        _combine_frames(simple[order[rank]], simple[order[rank + 1]], distance, rng.uniform(0, 2 * np.pi))
        for rank, distance in pairs
    ]


def _combine_frames(first: Pixels, second: Pixels, distance: float, angle: float) -> Pixels:
    """Each source fills its own half of the frame. Adding the two would raise the noise."""
    side = min(*first.shape, *second.shape)
    first, second = (crop_centre(_subtract_background(frame), side) for frame in (first, second))
    direction = np.array([np.sin(angle), np.cos(angle)])
    offset = np.rint(distance * direction).astype(int)
    projection = np.tensordot(direction, np.indices((side, side)) - (side - 1) / 2, axes=1)
    return np.where(
        projection > 0, np.roll(first, offset // 2, (0, 1)), np.roll(second, offset // 2 - offset, (0, 1))
    )


def _subtract_background(frame: Pixels) -> NDArray[np.float64]:
    """Return a frame with its background and its blanks at 0."""
    values = frame.astype(float)
    finite = values[np.isfinite(values)]
    return np.nan_to_num(values - (np.median(finite) if finite.size else 0))


def _get_central_peak(frame: Pixels) -> float:
    return float(crop_centre(frame, max(1, min(frame.shape) // 4)).max(initial=0))


def _measure_peak_separation(frame: Pixels) -> float:
    """Return the distance between the two brightest peaks, or 0 if there is no second peak."""
    image = ndimage.gaussian_filter(_subtract_background(frame), 1.0)
    level = max(_MIN_PEAK_FRACTION * image.max(), _MIN_PEAK_SIGMA * mad_std(image))
    # A saturated peak is a plateau, which must count once.
    plateaus, count = ndimage.label((image == ndimage.maximum_filter(image, 5)) & (image > level))
    if count < 2:
        return 0.0
    brightest = np.argsort(ndimage.maximum(image, plateaus, np.arange(1, count + 1)))[-2:] + 1
    first, second = np.array(ndimage.center_of_mass(image, plateaus, brightest))
    return float(np.hypot(*(first - second)))
