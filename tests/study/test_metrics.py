"""Metrics and calibration, against worked examples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from skysift.study.calibration import bootstrap_window_interval, find_best_window
from skysift.study.metrics import (
    ConfusionMatrix,
    compute_best_informedness,
    compute_wilson_interval,
    find_best_threshold,
)


def test_rates_of_a_worked_example():
    counts = ConfusionMatrix.from_predictions([1] * 8 + [0] * 2 + [1] * 9 + [0] * 81, [1] * 10 + [0] * 90)
    assert counts == ConfusionMatrix(8, 2, 9, 81)
    assert (counts.recall, counts.false_positive_rate, counts.precision) == (0.8, 0.1, 8 / 17)
    assert counts.informedness == pytest.approx(0.7)


@pytest.mark.parametrize(("successes", "count"), [(81, 263), (15, 148), (0, 20), (1, 29), (7, 7)])
def test_wilson_intervals_are_scipys(successes, count):
    assert compute_wilson_interval(successes, count - successes) == pytest.approx(
        binomtest(successes, count).proportion_ci(method="wilson")
    )


def test_the_interval_for_informedness_has_the_stated_coverage():
    rng = np.random.default_rng(0)
    true_positives, false_positives = rng.binomial(30, 0.85, 3000), rng.binomial(200, 0.1, 3000)
    bounds = [
        ConfusionMatrix(a, 30 - a, b, 200 - b).compute_intervals()["informedness"]
        for a, b in zip(true_positives, false_positives, strict=True)
    ]
    assert np.mean([low <= 0.75 <= high for low, high in bounds]) == pytest.approx(0.95, abs=0.02)


def test_precision_of_an_empty_selection_is_undefined():
    assert np.isnan(ConfusionMatrix(0, 5, 0, 5).precision)


def test_the_best_threshold_lies_between_the_classes_and_above_nan():
    assert find_best_threshold([1, 2, np.nan, 6, 7], [False, False, True, True, True]) == 4


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=30))
def test_no_threshold_beats_the_best(pairs):
    scores, truth = np.array([*pairs, (7, True), (0, False)]).T
    expected = max(
        ConfusionMatrix.from_predictions(scores >= level, truth).informedness for level in range(8)
    )
    assert compute_best_informedness(scores, truth) == pytest.approx(expected)


@pytest.mark.parametrize(("sigma", "is_exact"), [(0.01, True), (30, False)])
def test_the_window_is_at_the_widest_gap_and_its_interval_widens_with_noise(sigma, is_exact):
    rng, truth = np.random.default_rng(0), np.arange(40) < 20
    scores = np.outer(truth, [-50, 10, 20, 15, 0]) + rng.normal(0, sigma, (40, 5))
    low, high = bootstrap_window_interval(scores, truth, rng)
    assert low <= find_best_window(scores, truth) <= high
    assert ((low, high) == (3, 3)) is is_exact
