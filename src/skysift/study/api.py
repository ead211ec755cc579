"""The paper's whole study, on the user's own labels."""

import os
import zlib
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from skysift import __version__
from skysift.errors import SkysiftError
from skysift.measures.gzip import GzipMeasure
from skysift.measures.selection.cuts import MIN_SOURCES
from skysift.runs.calibration import FORMAT_VERSION
from skysift.runs.folder import METADATA_FILE
from skysift.search.settings import make_settings
from skysift.study import calibration, doubles, methods
from skysift.study.dataset import LabelledSet, load_labelled_set
from skysift.study.features import FeatureTable, compute_features
from skysift.study.learning_curve import compute_learning_curve
from skysift.study.metrics import CONFIDENCE
from skysift.study.rarity import evaluate_rarity
from skysift.study.results import Evaluation, LabelCounts, SetResults, StudyRecord
from skysift.study.writer import Study

_STAGE_COUNT = 6
#: The printed command names the cutouts if they were given as this many paths or fewer.
_MAX_COMMAND_PATHS = 3


def run_study(
    cutouts: Any,
    labels: Any = None,
    *,
    test: Any = None,
    test_labels: Any = None,
    beam: Any = None,
    test_beam: Any = None,
    hdu: Any = None,
    plane: Any = None,
    percentile: float = 90,
    crop: int = 64,
    max_window: int = calibration.MAX_WINDOW,
    seed: int = 0,
    workers: int | None = None,
    progress: Callable[[float, int], None] = lambda done, total: None,
) -> Study:
    """Calibrate the gzip measure on labelled cutouts, and compare every method on them.

    Parameters
    ----------
    cutouts
        Anything that `skysift.score` takes as cutouts, or the directory of a reviewed run.
    labels
        The path of a table of names and labels, a mapping from name to label, or one label for each
        cutout. A reviewed run needs none.
    test, test_labels
        A second set, given in the same way, on which everything learned from the first is evaluated.
    beam, hdu, plane
        As for `skysift.score`. Only the structure measure uses the beam.
    test_beam
        The test set's beam, where it is not ``beam``.
    percentile, crop
        The gzip measure's settings, which are not calibrated.
    max_window
        Windows from 1 to this are tried.
    seed
        Fixes every random draw.
    workers
        Threads to use; by default one for each core.
    progress
        Called with the number of completed stages and their total.

    Returns
    -------
    Study
        Its ``results`` are the contents of ``study.json``, and its ``write`` makes the report.

    Raises
    ------
    SkysiftError
        If the labels cannot be understood, do not match the cutouts, or are too few.
    """
    try:
        widest = GzipMeasure(max_window, percentile, crop)
    except ValueError as error:
        raise SkysiftError(str(error)) from None
    if test is None and test_labels is not None:
        raise SkysiftError("`test_labels` needs `test`")
    options = {"hdu": hdu, "plane": plane, "workers": workers}
    sets = [load_labelled_set(cutouts, labels, widest, beam=beam, **options)]
    if test is not None:
        beam = beam if test_beam is None else test_beam
        sets.append(load_labelled_set(test, test_labels, widest, beam=beam, **options))
    arguments = _format_score_arguments(cutouts if test is None else test, beam=beam, hdu=hdu, plane=plane)
    # The models are small, so threads only slow them, and the thread count would change the rounding.
    with threadpool_limits(1):
        return _run_stages(
            sets, widest, seed, workers, arguments, lambda stage: progress(stage, _STAGE_COUNT)
        )


def _run_stages(
    sets: list[LabelledSet],
    widest: GzipMeasure,
    seed: int,
    workers: int | None,
    score_arguments: list[str],
    report_stage: Callable[[int], None],
) -> Study:
    # A random stream for each part, so that no part's numbers depend on whether another ran.
    streams = iter(np.random.default_rng(seed).spawn(8))
    report_stage(1)
    pixel_count = max(frame.size for frame in sets[0].frames)
    parameter_sets = calibration.make_window_parameters(widest)
    features = [compute_features(sources, parameter_sets, pixel_count, workers) for sources in sets]
    training, test = features[0], features[1] if len(sets) > 1 else None
    curves = calibration.compute_window_curves(training.gzip, training.truth)
    window_range = calibration.bootstrap_window_interval(training.gzip, training.truth, next(streams))
    measure = replace(widest, window=curves.window)
    report_stage(2)
    sweep = calibration.sweep_percentiles(sets[0], widest, workers, next(streams))
    double_results, double_scores = doubles.compare_synthetic_doubles(
        sets[0], training, measure, workers, next(streams)
    )
    report_stage(4)
    training_evaluation, training_results = _evaluate_methods(sets[0], training, None, measure, next(streams))
    report_stage(5)
    evaluation, results = training_evaluation, training_results
    if test:
        evaluation, results = _evaluate_methods(sets[1], training, test, measure, next(streams))
    record = StudyRecord(
        **vars(results),
        format_version=FORMAT_VERSION,
        recommendation=methods.recommend_method(
            training, evaluation.features, measure, evaluation.selections
        ),
        window=measure.window,
        window_range=window_range,
        percentile=measure.percentile,
        crop=measure.crop,
        seed=seed,
        confidence=CONFIDENCE,
        calibration=curves,
        percentile_sweep=sweep,
        doubles=double_results,
        rarity=evaluate_rarity(sets[-1], next(streams)),
        training=training_results if test else None,
        judged_on="test" if test else "training",
        notes=_collect_warnings(sets, curves),
        versions={"skysift": __version__, "zlib": zlib.ZLIB_RUNTIME_VERSION}
        | {name: version(name) for name in ("numpy", "scikit-learn")},
    )
    return Study(measure, record, training_evaluation, evaluation, double_scores, score_arguments)


def _evaluate_methods(
    sources: LabelledSet,
    training: FeatureTable,
    test: FeatureTable | None,
    measure: GzipMeasure,
    rng: np.random.Generator,
) -> tuple[Evaluation, SetResults]:
    features = test or training
    selections = methods.apply_all_methods(training, test, measure, rng)
    return Evaluation(sources, features, selections), SetResults(
        labels=LabelCounts(sources.origin, *features.class_counts),
        methods=methods.summarise_methods(selections, features, is_held_out=test is not None),
        best_informedness=methods.evaluate_best_thresholds(features, measure.window),
        likelihood=methods.sweep_posterior(features, measure),
        paper_share=methods.evaluate_at_prevalence(training, test, measure, rng),
        learning_curve=compute_learning_curve(training, test, rng),
    )


def _format_score_arguments(cutouts: Any, **image_options: Any) -> list[str]:
    """Return the arguments of ``skysift score`` for these cutouts, or a placeholder for their paths."""
    items = cutouts if isinstance(cutouts, list | tuple) else [cutouts]
    are_paths = len(items) <= _MAX_COMMAND_PATHS and all(
        isinstance(item, str | os.PathLike) and not Path(item, METADATA_FILE).exists() for item in items
    )
    arguments = list(map(os.fspath, items)) if are_paths else ["CUTOUTS"]
    keywords = make_settings(**image_options).keywords
    for name in image_options:
        if keywords[name] is not None:
            arguments += [f"--{name}", str(keywords[name])]
    return arguments


def _collect_warnings(sets: list[LabelledSet], curves: calibration.WindowCurves) -> list[str]:
    has_test = len(sets) > 1
    warnings = [
        f"{sources.origin}: {note}" if has_test else note for sources in sets for note in sources.notes
    ]
    # Swapped labels still leave a gap at the narrowest windows, where the true order is reversed.
    if curves.complex_mean.mean() <= curves.simple_mean.mean():
        warnings.append(
            "Over the windows tried, the complex sources score no higher than the simple ones, "
            "so the calibration means little. Are the labels swapped?"
        )
    elif curves.window == len(curves.complex_mean):
        warnings.append("The best window is the widest that was tried. Try a larger `max_window` and `crop`.")
    if len(sets[-1].truth) < MIN_SOURCES:
        warnings.append(f"The mixtures select nothing, because they need {MIN_SOURCES} sources.")
    hashes = [{hash(frame.tobytes()) for frame in sources.frames} for sources in sets]
    if has_test and (count := len(hashes[0] & hashes[1])):
        warnings.append(
            f"{count:,} of the test sources are also training sources, so their figures are in-sample."
        )
    return warnings
