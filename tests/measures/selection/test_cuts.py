"""The cuts, and the mixtures that they fit."""

import numpy as np
import pytest

import skysift
from skysift.measures import make_measure
from skysift.measures.gzip import GzipMeasure
from skysift.measures.selection.cuts import MixtureCut, ThresholdCut, TopCut, TwoStageCut, parse_cut
from skysift.measures.selection.gaussian_mixture import VARIANCE_FLOOR, fit_mixture
from skysift.simulate.noise import make_correlated_noise
from tests.study.labelled import make_cutouts

ALL_CUTS = ["top:100%", "threshold:-1", "mixture", "two-stage", "likelihood:0.1"]
GZIP, STRUCTURE = GzipMeasure(), make_measure("structure")
LITERAL_MIXTURE, LITERAL_TWO_STAGE = MixtureCut(require_evidence=False), TwoStageCut(require_evidence=False)


def sample_populations(*groups):
    """Return scores, SNRs and group indices, from each group's count, mean score, sigma and mean SNR."""
    rng = np.random.default_rng(0)
    scores = np.concatenate([rng.normal(mean, sigma, count) for count, mean, sigma, _ in groups])
    snr = np.concatenate([rng.normal(mean, mean / 8, count) for count, _, _, mean in groups])
    return scores, snr, np.repeat(np.arange(len(groups)), [group[0] for group in groups])


def apply_cut(cut, scores, snr=None, measure=GZIP):
    return cut.apply(scores, np.ones(len(scores)) if snr is None else snr, measure).is_complex


def make_noise_stack(count, beam_pix, side=64):
    noise = make_correlated_noise((count * side, side), beam_pix, np.random.default_rng(7))
    return noise.reshape(count, side, side)


@pytest.mark.parametrize("fraction", [0.05, 0.5, 0.8])
def test_a_known_mixture_is_recovered(fraction):
    count = int(30_000 * fraction)
    scores, snr, _ = sample_populations((30_000 - count, 100, 20, 0.1), (count, 300, 50, 0.3))
    mixture = fit_mixture(np.column_stack([scores, snr]))
    assert mixture.model.weights_ == pytest.approx([1 - fraction, fraction], abs=0.01)
    assert mixture.score_means == pytest.approx([100, 300], rel=0.02)
    variance = (20**2 + 50**2) / 2 + VARIANCE_FLOOR * scores.var()
    assert mixture.separation == pytest.approx(200 / np.sqrt(variance), rel=0.05)


@pytest.mark.parametrize("empty_count", [0, 300, 2000])
def test_two_stages_select_the_complex_sources_with_any_number_of_empty_frames(empty_count):
    scores, snr, group = sample_populations((empty_count, 39, 0, 0), (950, 150, 20, 0.15), (50, 320, 40, 0.3))
    assert (apply_cut(TwoStageCut(), scores, snr) != (group == 2)).sum() <= 3


def test_the_second_stage_separates_a_third_population():
    scores, snr, group = sample_populations((300, 39, 1, 0.01), (950, 200, 15, 0.2), (50, 290, 15, 0.3))
    assert apply_cut(LITERAL_MIXTURE, scores)[group == 1].all()
    assert (apply_cut(LITERAL_TWO_STAGE, scores, snr) != (group == 2)).sum() <= 3


@pytest.mark.parametrize("sigmas", [(8, 90), (90, 8)])
def test_a_mixture_is_a_threshold_even_when_one_component_is_much_wider(sigmas):
    scores, _, _ = sample_populations((500, 100, sigmas[0], 1), (500, 200, sigmas[1], 1))
    selected = apply_cut(LITERAL_MIXTURE, scores)
    assert scores[selected].min() > scores[~selected].max()


def test_snr_outliers_are_not_fitted_as_a_component():
    scores, snr, group = sample_populations((300, 80, 25, 0.1), (200, 280, 50, 0.25), (3, 60, 5, 7.0))
    assert (apply_cut(TwoStageCut(), scores, snr) != (group == 1)).mean() < 0.02


def test_a_lower_likelihood_selects_more():
    scores, _, _ = sample_populations((900, 100, 40, 1), (100, 280, 70, 1))
    counts = [apply_cut(MixtureCut(posterior), scores).sum() for posterior in (0.9, 0.5, 0.1)]
    assert counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize(("measure", "cut"), [("gzip", None), ("gzip", "mixture"), ("structure", "mixture")])
def test_a_search_of_noise_cutouts_selects_nothing_and_says_why(measure, cut):
    table = skysift.score(make_noise_stack(300, 3.0), beam="3px", measure=measure, cut=cut)
    assert not table["is_complex"].any()
    assert "no evidence of two populations" in table.meta["CUT"]
    assert apply_cut(LITERAL_MIXTURE, table["complexity"]).any()


@pytest.mark.parametrize(
    ("beam_pix", "measure"),
    [
        (2.5, GZIP),
        (5.0, GZIP),
        (9.0, GZIP),
        (3.5, GzipMeasure(window=6)),
        (11.0, GzipMeasure(window=18)),
        (5.0, GzipMeasure(percentile=75)),
        (5.0, GzipMeasure(crop=100)),
    ],
)
def test_the_noise_limit_of_gzip_is_above_the_scores_of_noise(beam_pix, measure):
    scores = skysift.apparent_complexity(make_noise_stack(200, beam_pix, measure.crop), **vars(measure))
    for sample in (scores[:20], scores):
        assert sample.max() < measure.estimate_noise_limit(sample)


@pytest.mark.parametrize("measure", ["gzip", "structure"])
def test_a_few_complex_sources_among_noise_are_selected(measure):
    stack = np.concatenate([make_cutouts(4, 0)[0], make_noise_stack(200, 3.0)])
    table = skysift.score(stack, beam="3px", measure=measure, cut="mixture")
    selected = set(table["file"][table["is_complex"]].tolist())
    assert selected >= {f"array {index}" for index in range(4)}
    assert len(selected) <= 4 + 0.05 * 200


def test_one_significant_score_does_not_admit_a_component_of_noise():
    scores = np.append(np.random.default_rng(0).gamma(0.1, 0.2, 5000), 3.0)
    assert apply_cut(LITERAL_MIXTURE, scores).sum() > 100
    assert np.flatnonzero(apply_cut(MixtureCut(), scores, measure=STRUCTURE)).tolist() == [5000]


@pytest.mark.parametrize("cut", [MixtureCut(), TwoStageCut()])
def test_one_wide_population_is_not_split(cut):
    scores, snr, _ = sample_populations((400, 400, 100, 0.3))
    selection = cut.apply(scores, snr, GZIP)
    assert not selection.is_complex.any()
    assert "one Gaussian fits" in selection.description


def test_top_fraction_and_threshold():
    assert np.flatnonzero(apply_cut(TopCut(0.1), np.arange(30))).tolist() == [27, 28, 29]
    assert apply_cut(TopCut(0.5), [1, 2, 2, 3]).tolist() == [False, False, False, True]
    assert apply_cut(ThresholdCut(200), [100, 200, 300]).tolist() == [False, True, True]


@pytest.mark.parametrize("text", ALL_CUTS)
def test_a_cut_ignores_order_and_unscored_rows(text):
    scores, snr, _ = sample_populations((90, 100, 30, 0.1), (30, 300, 50, 0.2))
    cut = parse_cut(text)
    expected = apply_cut(cut, scores, snr)
    assert expected.sum() >= 20
    assert apply_cut(cut, [np.nan, *scores[::-1]], [np.nan, *snr[::-1]]).tolist() == [False, *expected[::-1]]
    assert apply_cut(cut, []).shape == (0,)


@pytest.mark.parametrize("cut", [MixtureCut(), TwoStageCut()])
@pytest.mark.parametrize(
    ("scores", "reason"), [(np.arange(5), "too few sources"), (np.ones(50), "same score")]
)
def test_a_mixture_that_cannot_be_fitted_says_why(cut, scores, reason):
    selection = cut.apply(scores, scores, GZIP)
    assert reason in selection.description
    assert not selection.is_complex.any()


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("Top: 10 %", TopCut(0.1)),
        ("top:0.25", TopCut(0.25)),
        ("two_stage", TwoStageCut()),
        ("likelihood:20%", MixtureCut(0.2)),
        ("threshold:3e2", ThresholdCut(300)),
        ("threshold:300 Bytes", ThresholdCut(300, "byte")),
        ("threshold:1bit", ThresholdCut(1, "bit")),
    ],
)
def test_cuts_are_parsed_as_typed(text, cut):
    assert parse_cut(text) == cut


@pytest.mark.parametrize(
    "text",
    [
        *["", "top", "top:10", "top:0%", "top:x", "top:0.1bits", "likelihood:1", "mixture:2"],
        *["threshold:nan", "threshold:bits", "threshold:3%", "threshold:3Jy"],
    ],
)
def test_an_invalid_cut_is_refused(text):
    with pytest.raises(ValueError, match=r"cut|must"):
        parse_cut(text)


@pytest.mark.parametrize(
    ("measure", "cut"),
    [("gzip", "threshold:30bits"), ("gzip", "threshold:1.51842"), ("structure", "threshold:300bytes")],
)
def test_a_threshold_in_the_other_measures_unit_is_refused(measure, cut):
    with pytest.raises(skysift.SkysiftError, match=r"bits.*bytes|bytes.*bits"):
        skysift.score(np.zeros((64, 64)), measure=measure, cut=cut)
