"""A labelled set reduced to the numbers that the methods work on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Floats, Indices
from skysift.measures.base import Pixels
from skysift.measures.gzip.api import map_batches, score_stack
from skysift.measures.gzip.frames import GzipParameters, get_batch_size
from skysift.search.flags import Flag
from skysift.study.dataset import LabelledSet


class Scores(NamedTuple):
    """A measure's two outputs, as arrays of the same shape."""

    complexity: Floats
    snr: Floats


@dataclass(frozen=True)
class FeatureTable:
    """One row for each source.

    Attributes
    ----------
    source_index
        Each row's index in the labelled set. A resampled table may repeat one.
    truth
        True for the complex sources.
    gzip, gzip_snr
        Shape ``(n, windows)``: column ``i`` is for window ``i + 1``.
    structure, structure_snr
        The default measure's score and SNR.
    sorted_pixels
        The 8-bit frame's values in ascending order, which the baselines are trained on.
    """

    source_index: Indices
    truth: NDArray[np.bool_]
    gzip: Floats
    gzip_snr: Floats
    structure: Floats
    structure_snr: Floats
    sorted_pixels: NDArray[np.uint8]

    def take_rows(self, rows: Indices) -> FeatureTable:
        """Return a table of the given rows."""
        return FeatureTable(*(getattr(self, field.name)[rows] for field in fields(self)))

    def get_gzip_scores(self, window: int) -> Scores:
        """Return the gzip measure's scores at one window."""
        return Scores(self.gzip[:, window - 1], self.gzip_snr[:, window - 1])

    @property
    def class_counts(self) -> tuple[int, int]:
        """The numbers of complex and of simple sources."""
        return int(self.truth.sum()), int((~self.truth).sum())


def sample_by_class(truth: NDArray[np.bool_], counts: Sequence[int], rng: np.random.Generator) -> Indices:
    """Sample up to the given numbers of complex and of simple rows, without replacement."""
    classes = np.flatnonzero(truth), np.flatnonzero(~truth)
    samples = [rng.permutation(rows)[:count] for rows, count in zip(classes, counts, strict=True)]
    return np.sort(np.concatenate(samples))


def resample_by_class(truth: NDArray[np.bool_], rng: np.random.Generator) -> Indices:
    """Return a bootstrap sample of the rows, with the same size for each class."""
    classes = np.flatnonzero(truth), np.flatnonzero(~truth)
    return np.concatenate([rng.choice(rows, len(rows)) for rows in classes])


def compute_features(
    sources: LabelledSet, parameter_sets: Sequence[GzipParameters], pixel_count: int, workers: int | None
) -> FeatureTable:
    """Score a labelled set with each set of parameters, and sort ``pixel_count`` pixels of each frame."""
    table, gzip = sources.table, score_frames(sources.frames, parameter_sets, workers)
    # No cut selects an artefact, so it counts as having no score.
    is_artefact = np.asarray(table["flags"]) & Flag.ARTEFACT.value
    return FeatureTable(
        source_index=np.arange(len(table)),
        truth=sources.truth,
        gzip=gzip.complexity,
        gzip_snr=gzip.snr,
        structure=np.where(is_artefact, np.nan, np.asarray(table["complexity"])),
        structure_snr=np.asarray(table["snr"]),
        sorted_pixels=np.array([_sort_pixels(frame, pixel_count) for frame in sources.frames]),
    )


def score_frames(
    frames: Sequence[Pixels], parameter_sets: Sequence[GzipParameters], workers: int | None
) -> Scores:
    """Score frames of any shapes and types. The arrays have a column for each set of parameters."""
    groups = defaultdict(list)
    for index, frame in enumerate(frames):
        groups[frame.shape, frame.dtype].append(index)
    batches = [
        list(batch)
        for (shape, _), rows in groups.items()
        for batch in batched(rows, get_batch_size(shape), strict=False)
    ]
    scores = Scores(*np.empty((2, len(frames), len(parameter_sets))))

    def score_batch(rows: list[int]) -> None:
        stack = np.array([frames[row] for row in rows])
        for column, parameters in enumerate(parameter_sets):
            result = score_stack(stack, parameters)
            scores.complexity[rows, column], scores.snr[rows, column] = result.complexity, result.snr

    map_batches(score_batch, batches, workers)
    return scores


def smooth_frame(frame: Pixels, parameters: GzipParameters) -> NDArray[np.uint8]:
    """Return the array that the gzip measure compresses."""
    return score_stack(frame[None], parameters).smoothed[0]


def _sort_pixels(frame: Pixels, count: int) -> NDArray[np.uint8]:
    values = np.sort(smooth_frame(frame, GzipParameters(window=1, percentile=0)), axis=None, kind="stable")
    # Frames of different sizes are compared at the same quantiles.
    return values[np.linspace(0, len(values) - 1, count).round().astype(int)]
