"""Every way of selecting complex sources that the study compares."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skysift.array_types import Floats
from skysift.measures import make_measure
from skysift.measures.base import Selection
from skysift.measures.gzip import GzipMeasure
from skysift.measures.selection.cuts import MixtureCut, ThresholdCut, TopCut, TwoStageCut, parse_cut
from skysift.runs.calibration import Recommendation
from skysift.study import baselines
from skysift.study.features import FeatureTable, Scores, sample_by_class
from skysift.study.metrics import (
    RATES,
    ConfusionMatrix,
    Performance,
    Rates,
    compute_best_informedness,
    compute_percentile_interval,
    find_best_threshold,
)

#: 34 of the paper's 708 training sources were complex.
PAPER_PREVALENCE = 0.05
POSTERIORS = (0.5, 0.2, 0.1, 0.05, 0.02)
_SUBSAMPLE_COUNT = 40
#: Cross-validation needs a complex source in each fold, and 50 make a set a little larger than the paper's.
_MIN_COMPLEX, _MAX_COMPLEX = 2, 50


class Method(NamedTuple):
    """A method's title in reports, and what it fits to the labels."""

    title: str
    fitted_parameters: str


METHODS = {
    "top_fraction": Method("gzip, top 10%", "window"),
    "gmm": Method("gzip, mixture", "window"),
    "gmm_snr": Method("gzip, two-stage mixture", "window"),
    "threshold": Method("gzip, fixed threshold", "window and threshold"),
    "unsmoothed": Method("gzip, top 10%, no smoothing", ""),
    "logistic": Method("logistic regression", "model"),
    "svm": Method("SVM", "model"),
    "structure": Method("structure, automatic cut", ""),
    "structure_threshold": Method("structure, fixed threshold", "threshold"),
}


@dataclass(frozen=True)
class MethodPerformance(Performance):
    """With the ``cut`` in words, and whether the method was fitted to the labels that evaluate it."""

    cut: str
    in_sample: bool


@dataclass(frozen=True)
class PosteriorPerformance(Performance):
    """The single mixture's performance when it selects from this ``posterior``."""

    posterior: float


@dataclass(frozen=True)
class PrevalenceResults:
    """Each method's mean rates over ``subsamples`` with this many ``complex`` and ``simple`` sources."""

    complex: int
    simple: int
    subsamples: int
    methods: dict[str, Rates]


def apply_all_methods(
    training: FeatureTable, test: FeatureTable | None, measure: GzipMeasure, rng: np.random.Generator
) -> dict[str, Selection]:
    """Return what each method selects in ``test``, or else in ``training``, cross-validating the baselines.

    The mixtures are the paper's, which split the scores with or without evidence of two populations.
    """
    features, structure = test or training, make_measure("structure")
    gzip_scores = features.get_gzip_scores(measure.window)
    structure_scores = Scores(features.structure, features.structure_snr)
    gzip_cut = _fit_threshold(training.get_gzip_scores(measure.window).complexity, training)
    if test:
        description = "trained on the training set"
        predictions = baselines.fit_and_predict(training, test.sorted_pixels, rng)
    else:
        description, predictions = "two-fold cross-validation", baselines.cross_validate(training, rng)
    return {
        "top_fraction": TopCut().apply(*gzip_scores, measure),
        "gmm": MixtureCut(require_evidence=False).apply(*gzip_scores, measure),
        "gmm_snr": TwoStageCut(require_evidence=False).apply(*gzip_scores, measure),
        "threshold": gzip_cut.apply(*gzip_scores, measure),
        "unsmoothed": TopCut().apply(*features.get_gzip_scores(1), measure),
        **{name: Selection(selected, description) for name, selected in predictions.items()},
        "structure": structure.select_candidates(*structure_scores),
        "structure_threshold": _fit_threshold(training.structure, training).apply(
            *structure_scores, structure
        ),
    }


def recommend_method(
    training: FeatureTable, features: FeatureTable, measure: GzipMeasure, selections: dict[str, Selection]
) -> Recommendation:
    """Return the repeatable one of ``selections`` with the highest informedness on ``features``."""
    structure_level = _fit_threshold(training.structure, training).level
    gzip_level = _fit_threshold(training.get_gzip_scores(measure.window).complexity, training).level
    # A tie selects the first: these depend least on the labels and on the sample.
    candidates = [
        Recommendation("structure", "structure", None),
        Recommendation("structure_threshold", "structure", f"threshold:{structure_level:g}bits"),
        Recommendation("threshold", "gzip", f"threshold:{gzip_level:g}bytes"),
    ]
    for method, cut in (("gmm_snr", "two-stage"), ("gmm", "mixture"), ("top_fraction", "top:10%")):
        # Unlike the paper's mixtures, those of a search select nothing without evidence.
        repeated = parse_cut(cut).apply(*features.get_gzip_scores(measure.window), measure)
        if np.array_equal(repeated.is_complex, selections[method].is_complex):
            candidates.append(Recommendation(method, "gzip", cut))
    return max(
        candidates,
        key=lambda candidate: round(
            _compute_confusion_matrix(selections[candidate.method], features).informedness, 9
        ),
    )


def summarise_methods(
    selections: dict[str, Selection], features: FeatureTable, *, is_held_out: bool
) -> dict[str, MethodPerformance]:
    """Return each method's performance on ``features``."""
    return {
        name: MethodPerformance(
            **vars(_compute_confusion_matrix(selection, features).summarise_performance()),
            cut=selection.description,
            in_sample=bool(METHODS[name].fitted_parameters)
            and not (is_held_out or name in baselines.BASELINES),
        )
        for name, selection in selections.items()
    }


def evaluate_best_thresholds(features: FeatureTable, window: int) -> dict[str, float]:
    """Return each score's informedness at its best threshold, an upper bound for any threshold on it."""
    scores = {
        "gzip": features.get_gzip_scores(window).complexity,
        "unsmoothed": features.get_gzip_scores(1).complexity,
        "structure": features.structure,
    }
    return {name: compute_best_informedness(values, features.truth) for name, values in scores.items()}


def sweep_posterior(features: FeatureTable, measure: GzipMeasure) -> list[PosteriorPerformance]:
    """Return the single mixture's performance at each of `POSTERIORS`."""
    scores, sweep = features.get_gzip_scores(measure.window), []
    for posterior in POSTERIORS:
        selection = MixtureCut(posterior, require_evidence=False).apply(*scores, measure)
        performance = _compute_confusion_matrix(selection, features).summarise_performance()
        sweep.append(PosteriorPerformance(**vars(performance), posterior=posterior))
    return sweep


def evaluate_at_prevalence(
    training: FeatureTable, test: FeatureTable | None, measure: GzipMeasure, rng: np.random.Generator
) -> PrevalenceResults:
    """Evaluate every method on repeated subsamples with about the paper's fraction of complex sources."""
    trials: dict[str, list[ConfusionMatrix]] = {name: [] for name in METHODS}
    for _ in range(_SUBSAMPLE_COUNT):
        training_subsample = _draw_subsample(training, rng)
        test_subsample = test and _draw_subsample(test, rng)
        evaluated = test_subsample or training_subsample
        for name, selection in apply_all_methods(training_subsample, test_subsample, measure, rng).items():
            trials[name].append(_compute_confusion_matrix(selection, evaluated))
    rates = {name: _aggregate_trials(matrices) for name, matrices in trials.items()}
    return PrevalenceResults(*evaluated.class_counts, _SUBSAMPLE_COUNT, rates)


def _compute_confusion_matrix(selection: Selection, features: FeatureTable) -> ConfusionMatrix:
    return ConfusionMatrix.from_predictions(selection.is_complex, features.truth)


def _fit_threshold(scores: Floats, training: FeatureTable) -> ThresholdCut:
    """Return the best threshold, rounded as reports print it so that a search repeats it exactly."""
    return ThresholdCut(float(f"{find_best_threshold(scores, training.truth):g}"))


def _draw_subsample(features: FeatureTable, rng: np.random.Generator) -> FeatureTable:
    (complex_count, simple_count), odds = features.class_counts, (1 - PAPER_PREVALENCE) / PAPER_PREVALENCE
    count = max(_MIN_COMPLEX, min(complex_count, round(simple_count / odds), _MAX_COMPLEX))
    rows = sample_by_class(features.truth, (count, round(count * odds)), rng)
    # In a small set the simple sources repeat. Otherwise the prevalence would be far from the paper's, and
    # the subsample too small for a mixture.
    repeat_count = max(round(_MIN_COMPLEX * odds) - simple_count, 0)
    return features.take_rows(np.append(rows, rng.choice(np.flatnonzero(~features.truth), repeat_count)))


def _aggregate_trials(trials: list[ConfusionMatrix]) -> Rates:
    """Return each rate's mean and percentile interval over the trials in which it is defined."""
    means, intervals = {}, {}
    for rate in RATES:
        values = [value for trial in trials if not np.isnan(value := getattr(trial, rate))] or [np.nan]
        means[rate], intervals[rate] = float(np.mean(values)), compute_percentile_interval(values)
    return Rates(**means, intervals=intervals)
