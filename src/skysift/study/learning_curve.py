"""The paper's main claim: how informedness grows with the number of labels."""

from dataclasses import dataclass

import numpy as np

from skysift.array_types import Floats
from skysift.study import baselines
from skysift.study.calibration import find_best_window
from skysift.study.features import FeatureTable, sample_by_class
from skysift.study.metrics import ConfusionMatrix, Interval, compute_percentile_interval, find_best_threshold

LABEL_COUNTS = (2, 3, 5, 10, 20, 50, 100)
LEARNERS = {"gzip": "gzip", "structure": "structure", "logistic": "logistic regression", "svm": "SVM"}
_REPEAT_COUNT = 20
#: Each repeat is evaluated on at most this many sources of each class.
_MAX_TEST_CLASS_SIZE = 400


@dataclass(frozen=True)
class LearnerCurve:
    """One learner's mean informedness, and its interval over the repeats, at each number of labels."""

    informedness: Floats
    intervals: list[Interval]


@dataclass(frozen=True)
class LearningCurve:
    """The numbers of ``complex`` and ``simple`` labels at each step, and a curve for each of `LEARNERS`."""

    complex: list[int]
    simple: list[int]
    repeats: int
    methods: dict[str, LearnerCurve]


def compute_learning_curve(
    training: FeatureTable, test: FeatureTable | None, rng: np.random.Generator
) -> LearningCurve:
    """Return informedness against the number of labelled complex sources, with as many simple ones.

    Each learner is fitted to those labels only: gzip its window and threshold, and structure its
    threshold. It is evaluated on ``test``, or else on the rest of ``training``, of which at least half
    is held out.
    """
    max_complex, max_simple = (count if test else count // 2 for count in training.class_counts)
    complex_counts = sorted({min(count, max_complex) for count in LABEL_COUNTS})
    simple_counts = [min(count, max_simple) for count in complex_counts]
    steps = [
        [_run_trial(training, test, counts, rng) for _ in range(_REPEAT_COUNT)]
        for counts in zip(complex_counts, simple_counts, strict=True)
    ]
    curves = {}
    for name in LEARNERS:
        values = np.array([[trial[name] for trial in trials] for trials in steps])
        curves[name] = LearnerCurve(values.mean(axis=1), list(map(compute_percentile_interval, values)))
    return LearningCurve(complex_counts, simple_counts, _REPEAT_COUNT, curves)


def _run_trial(
    training: FeatureTable, test: FeatureTable | None, counts: tuple[int, int], rng: np.random.Generator
) -> dict[str, float]:
    """Return each learner's informedness after fitting it to ``counts`` random labels."""
    rows = sample_by_class(training.truth, counts, rng)
    labelled, pool = training.take_rows(rows), test or training
    unused = np.setdiff1d(np.arange(len(pool.truth)), [] if test else rows)
    held_out = pool.take_rows(unused[sample_by_class(pool.truth[unused], [_MAX_TEST_CLASS_SIZE] * 2, rng)])
    column = find_best_window(labelled.gzip, labelled.truth) - 1
    predictions = {
        "gzip": held_out.gzip[:, column] >= find_best_threshold(labelled.gzip[:, column], labelled.truth),
        "structure": held_out.structure >= find_best_threshold(labelled.structure, labelled.truth),
        **baselines.fit_and_predict(labelled, held_out.sorted_pixels, rng),
    }
    return {
        name: ConfusionMatrix.from_predictions(selected, held_out.truth).informedness
        for name, selected in predictions.items()
    }
