import numpy as np
import pytest

from skysift.ranking.stratified_sample import StratifiedSample


def simulate_survey(rng, n, selected, midpoint, steepness, floor):
    """Candidates whose chance of being complex falls with rank."""
    rank = np.arange(1, n + 1)
    chance = floor + (0.97 - floor) / (1 + (rank / midpoint) ** steepness)
    return rank <= selected, rng.random(n) < chance


def make_prefix_mask(sample, n, total):
    return np.isin(np.arange(total), sample.order[:n])


@pytest.mark.parametrize(
    ("shape", "label_count"),
    [
        pytest.param((2000, 300, 300, 3, 0.01), 60, id="fair cut, few labels"),
        pytest.param((2000, 300, 450, 2, 0.0), 150, id="strict cut"),
        pytest.param((1000, 600, 650, 6, 0.02), 100, id="mostly complex"),
        pytest.param((10_000, 500, 500, 3, 0.0), 150, id="long clean tail"),
        pytest.param((10_000, 500, 600, 2, 0.01), 200, id="positives in the tail"),
    ],
)
def test_intervals_cover_the_truth_nine_times_in_ten(shape, label_count):
    rng, covered = np.random.default_rng(1), []
    for seed in range(200):
        selected, truth = simulate_survey(rng, *shape)
        sample = StratifiedSample(selected, np.ones(len(selected)), seed)
        estimate = sample.compute_estimate(make_prefix_mask(sample, label_count, len(truth)), truth)
        pairs = (estimate.purity, truth[selected].mean()), (estimate.completeness, selected[truth].mean())
        covered.append([interval.low <= true <= interval.high for interval, true in pairs])
    # 200 trials measure a coverage to about 0.02.
    assert np.mean(covered, axis=0) == pytest.approx([0.9, 0.9], abs=0.071)


def test_labelling_everything_gives_the_truth():
    selected, truth = simulate_survey(np.random.default_rng(0), 300, 60, 70, 3, 0.05)
    is_labelled = np.ones(300, bool)
    estimate = StratifiedSample(selected, np.ones(300)).compute_estimate(is_labelled, truth)
    assert estimate.purity == pytest.approx([truth[selected].mean()] * 3)
    assert estimate.completeness == pytest.approx([selected[truth].mean()] * 3)


def test_labelling_complex_candidates_out_of_order_changes_nothing():
    selected, truth = simulate_survey(np.random.default_rng(0), 3000, 300, 300, 3, 0.01)
    sample = StratifiedSample(selected, np.ones(len(selected)))
    n = 90 + np.argmin(truth[sample.order[90:]])
    in_order = make_prefix_mask(sample, n, 3000)
    assert sample.compute_estimate(in_order | truth, truth) == sample.compute_estimate(
        in_order, truth & in_order
    )


def test_too_few_labels_give_no_estimate():
    selected = np.arange(500) < 100
    sample = StratifiedSample(selected, np.ones(len(selected)))
    estimate = sample.compute_estimate(make_prefix_mask(sample, 26, 500), selected)
    assert (estimate.used_count, estimate.required_count, estimate.purity, estimate.completeness) == (
        26,
        27,
        None,
        None,
    )


@pytest.mark.parametrize("n", [0, 1, 2, 7, 50])
@pytest.mark.parametrize("fraction", [0, 0.5, 1])
def test_any_run_can_be_sampled(n, fraction):
    selected, is_scored = np.arange(n + 1) < fraction * n, np.arange(n + 1) < n
    sample = StratifiedSample(selected, np.where(is_scored, 1, np.nan))
    assert sorted(sample.order) == list(range(n))
    estimate = sample.compute_estimate(is_scored, is_scored)
    assert estimate.purity == ((1, 1, 1) if selected.any() else None)
    assert estimate.completeness == (pytest.approx([selected.sum() / n] * 3) if n else None)


def test_strata_report_their_score_ranges_and_counts():
    scores = np.arange(500.0, 0, -1)
    sample = StratifiedSample(scores > 410, scores)
    strata = sample.compute_estimate(make_prefix_mask(sample, 27, 500), scores > 440).strata
    assert strata[:3] == [(True, 471, 500, 30, 3, 3), (True, 441, 470, 30, 3, 3), (True, 411, 440, 30, 3, 0)]
    assert [stratum.labelled_count for stratum in strata[3:]] == [6, 6, 6]
    assert sum(stratum.size for stratum in strata) == 500
