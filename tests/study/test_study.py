"""The whole study, from the command line and from Python."""

import html
import json
import re
import shlex

import numpy as np
import pytest
from astropy.io import fits

import skysift
from skysift import SkysiftError
from skysift.measures.gzip import GzipMeasure
from skysift.measures.gzip.frames import GzipParameters
from skysift.runs.calibration import Recommendation
from skysift.runs.folder import open_run
from skysift.runs.labels import LabelBook
from skysift.simulate.sky import simulate_sky
from skysift.study import baselines, calibration, doubles, learning_curve, methods
from skysift.study.api import run_study
from skysift.study.features import FeatureTable, score_frames
from skysift.study.labels.matching import match_labels
from skysift.study.metrics import ConfusionMatrix
from tests.cli import commands
from tests.recipe import score_with_recipe
from tests.study.labelled import make_cutouts, write_labelled_set

REQUIRED_METHODS = {"top_fraction", "gmm", "gmm_snr", "unsmoothed", "logistic", "svm", "structure"}
SEARCH_METHODS = ("top_fraction", "gmm", "gmm_snr", "threshold", "structure", "structure_threshold")
MARKUP_NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module", autouse=True)
def reduced_repeats():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(methods, "_SUBSAMPLE_COUNT", 3)
        patch.setattr(learning_curve, "_REPEAT_COUNT", 3)
        yield


@pytest.fixture(scope="module")
def directory(tmp_path_factory, reduced_repeats):
    """A labelled set, with an unusable file and a mislabelled one, and its study."""
    directory = tmp_path_factory.mktemp("study")
    images, labels = write_labelled_set(directory, 12, 40)
    (images / "broken.fits").write_text("not an image")
    fits.writeto(images / f"{MARKUP_NAME}.fits", make_cutouts(0, 1, seed=5)[0][0])
    labels.write_text(f"{labels.read_text()}\nbroken,simple\n{MARKUP_NAME},complex\n")
    output = commands.run_command(
        "study", images, "--labels", labels, "-o", directory / "out", "--beam", "3px", "--max-window", 14
    )
    (directory / "output.txt").write_text(output, encoding="utf-8")
    return directory


@pytest.fixture(scope="module")
def results(directory):
    return json.loads((directory / "out/study.json").read_text(), parse_constant=pytest.fail)


def count_selected(run_directory, study_directory):
    """Return the numbers of complex and of simple sources that a run selected."""
    table = open_run(run_directory).table
    files = table["file"].tolist()
    truth = match_labels(study_directory / "labels.csv", files)
    selected = [truth[index] for index in np.flatnonzero(table["is_complex"])]
    return selected.count(True), selected.count(False)


def get_selected_counts(performance):
    return performance["true_positives"], performance["false_positives"]


def test_every_method_is_reported_as_given_and_when_complex_sources_are_rare(results):
    for part in (results["methods"], results["paper_share"]["methods"]):
        assert set(part) >= REQUIRED_METHODS
        for performance in part.values():
            assert performance["informedness"] == pytest.approx(
                performance["recall"] - performance["false_positive_rate"]
            )
    assert (results["paper_share"]["complex"], results["paper_share"]["simple"]) == (2, 38)
    assert (
        results["methods"]["gmm_snr"]["informedness"] > 0.7 > results["methods"]["unsmoothed"]["informedness"]
    )
    assert results["methods"]["gmm"]["in_sample"]
    assert not results["methods"]["svm"]["in_sample"]
    assert [sweep["percentile"] for sweep in results["percentile_sweep"]] == [40, 50, 60, 70, 80, 90]


def test_an_unusable_cutout_is_left_out_and_named(results):
    assert (results["labels"]["complex"], results["labels"]["simple"]) == (13, 40)
    assert "broken.fits (not a FITS" in results["notes"][0]


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("gmm_snr", ["--measure", "gzip", "--cut", "two-stage"]),
        ("gmm", ["--measure", "gzip", "--cut", "mixture"]),
        ("top_fraction", ["--measure", "gzip", "--cut", "top:10%"]),
        ("structure", None),
    ],
)
def test_score_selects_what_the_study_reported(directory, results, tmp_path, method, options):
    options = ["--beam", "3px"] if options is None else ["--calibration", directory / "out", *options]
    commands.run_command("score", directory / "images", "-o", tmp_path / "run", *options)
    assert count_selected(tmp_path / "run", directory) == get_selected_counts(results["methods"][method])


def test_the_printed_command_repeats_the_best_method(directory, results, tmp_path, monkeypatch):
    page = (directory / "out/report.html").read_text(encoding="utf-8")
    command = html.unescape(re.search("<pre>(.*)</pre>", page)[1])
    assert page.index("<pre>") < page.index("<table>")
    assert command in (directory / "output.txt").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    commands.run_command(*shlex.split(command)[1:])
    best = results["methods"][results["recommendation"]["method"]]
    assert count_selected(tmp_path / "calibrated-run", directory) == get_selected_counts(best)
    assert best["informedness"] == max(results["methods"][name]["informedness"] for name in SEARCH_METHODS)


@pytest.mark.parametrize(
    ("structure", "gzip", "expected"),
    [
        ((0, 9), (50, 400), Recommendation("structure", "structure", None)),
        ((0, 2), (50, 400), Recommendation("structure_threshold", "structure", "threshold:1bits")),
        ((1, 1), (50, 400), Recommendation("threshold", "gzip", "threshold:225bytes")),
    ],
)
def test_the_most_informed_method_is_recommended_and_the_default_wins_ties(structure, gzip, expected):
    truth = np.arange(30) < 10
    structure_scores, gzip_scores = (np.where(truth, high, low) * 1.0 for low, high in (structure, gzip))
    snr, pixels = np.ones(30), np.uint8(truth[:, None])
    features = FeatureTable(
        np.arange(30), truth, gzip_scores[:, None], snr[:, None], structure_scores, snr, pixels
    )
    measure = GzipMeasure(window=1)
    selections = methods.apply_all_methods(features, None, measure, np.random.default_rng(0))
    assert methods.recommend_method(features, features, measure, selections) == expected


def test_the_study_reports_the_papers_mixture_even_without_evidence():
    stack, _ = make_cutouts(0, 40)
    noise = stack[:, :24]  # Excludes the central point source.
    results = run_study(np.ascontiguousarray(noise), np.arange(40) < 20, beam="3px", max_window=6).results
    assert sum(get_selected_counts(results["methods"]["gmm"])) > 0
    assert results["recommendation"]["method"] not in ("gmm", "gmm_snr")


def test_the_report_is_self_contained_and_escapes_names(directory):
    page = (directory / "out/report.html").read_text(encoding="utf-8")
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert MARKUP_NAME not in page
    assert "&lt;img src=x" in page
    assert [path.read_bytes()[:4] for path in (directory / "out/figures").iterdir()] == [b"%PDF"] * 7


def test_the_numbers_are_the_same_from_python_on_any_number_of_threads(directory, results):
    repeated = run_study(directory / "images", directory / "labels.csv", beam="3px", max_window=14, workers=1)
    assert repeated.results == results


def test_an_earlier_study_is_replaced_only_with_overwrite(directory):
    assert "--overwrite" in commands.run_command(
        "study",
        directory / "images",
        "--labels",
        directory / "labels.csv",
        "-o",
        directory / "out",
        exit_code=1,
    )


def test_cutouts_need_labels(directory, tmp_path):
    assert "--labels" in commands.run_command(
        "study", directory / "images", "-o", tmp_path / "out", exit_code=2
    )


def test_transfer_learns_only_from_the_training_set(tmp_path):
    """With the test set's labels swapped, a threshold fitted to the training set must misclassify it."""
    (stack, truth), (test, test_truth) = make_cutouts(10, 12), make_cutouts(14, 8, seed=1)
    raster_images = np.clip(4 * test[:, 4:-4], 0, 255).astype(np.uint8)
    study = run_study(stack, truth, test=raster_images, test_labels=~test_truth, beam="3px", max_window=10)
    gaps = [
        np.mean([score_with_recipe(item, w) for item in stack[truth]])
        - np.mean([score_with_recipe(item, w) for item in stack[~truth]])
        for w in range(1, 11)
    ]
    assert study.results["window"] == np.argmax(gaps) + 1
    assert (study.results["labels"]["complex"], study.results["training"]["labels"]["complex"]) == (8, 10)
    for method in ("threshold", "structure_threshold"):
        assert study.results["methods"][method]["informedness"] < -0.5
        assert study.results["training"]["methods"][method]["informedness"] > 0.8
    assert not any(performance["in_sample"] for performance in study.results["methods"].values())
    assert "Methods on the test set" in study.write(tmp_path).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("n_complex", "message"),
    [(0, "one class only.*is complex"), (2, r"too few complex sources: only 2 \(array 0, array 1\)")],
)
def test_too_few_labels_are_refused(n_complex, message):
    with pytest.raises(SkysiftError, match=message):
        run_study(np.ones((9, 8, 8)), np.arange(9) < n_complex)


@pytest.mark.parametrize("measure", ["gzip", "structure"])
def test_a_reviewed_run_is_a_labelled_set(tmp_path, measure):
    sky = simulate_sky((700, 700), seed=2, n_points=12, n_complex=9, point_snr=(20, 200))
    sky.hdu().writeto(tmp_path / "sky.fits")
    sky.truth["name", "ra", "dec"].write(tmp_path / "truth.csv")
    options = ("--catalog", tmp_path / "truth.csv", "--measure", measure)
    commands.run_command("score", tmp_path / "sky.fits", "-o", tmp_path / "run", *options)
    run = open_run(tmp_path / "run")
    labels = {str(row["name"]): "simple" if row["kind"] == "point" else "complex" for row in sky.truth}
    labels |= {run.table["name"][0]: "interesting", run.table["name"][-1]: "artefact"}
    LabelBook(run).update_many({name: {"label": label} for name, label in labels.items()})

    study = run_study(run.path, max_window=10)
    assert (study.results["labels"]["complex"], study.results["labels"]["simple"]) == (9, 11)
    for name, scores in (
        ("gzip", study.training.features.gzip[:, 9]),
        ("structure", study.training.features.structure),
    ):
        table = skysift.score(tmp_path / "sky.fits", catalog=tmp_path / "truth.csv", measure=name)
        expected = dict(zip(table["name"], table["complexity"], strict=True))
        assert scores == pytest.approx(
            [expected[item] for item in study.training.sources.table["name"]], rel=1e-3
        )


def test_an_unreliable_study_has_warnings():
    stack, truth = make_cutouts(5, 5)
    notes = " ".join(
        run_study(stack, ~truth, test=stack, test_labels=truth, beam="3px", max_window=9).results["notes"]
    )
    for warning in ("labels swapped", "mixtures select nothing", "10 of the test sources are also training"):
        assert warning in notes


def test_a_few_dozen_labels_are_evaluated_at_the_papers_prevalence():
    rare = run_study(*make_cutouts(20, 12), beam="3px", max_window=9).results["paper_share"]
    assert (rare["complex"], rare["simple"]) == (2, 38)
    assert rare["methods"]["gmm"]["informedness"] > 0.5


def test_copies_of_a_source_do_not_leak_across_folds():
    rng = np.random.default_rng(0)
    zeros, pixels = np.zeros(40), rng.integers(256, size=(40, 200), dtype=np.uint8)
    features = FeatureTable(np.arange(40), np.arange(40) < 20, zeros, zeros, zeros, zeros, pixels)
    repeated = features.take_rows(np.tile(np.arange(40), 5))
    selected = baselines.cross_validate(repeated, rng)["logistic"]
    assert ConfusionMatrix.from_predictions(selected, repeated.truth).informedness < 0.5


def test_synthetic_doubles_have_the_separation_of_real_ones():
    stack, _ = make_cutouts(0, 6)
    real = np.roll(stack[0], 8, axis=0) + np.roll(stack[0], -8, axis=0)
    separations = doubles.measure_separations([real, stack[1]])
    assert separations == pytest.approx([16], abs=1)
    synthetic = doubles.make_doubles(stack, separations, np.random.default_rng(0))[:30]
    assert doubles.measure_separations(synthetic) == pytest.approx([16] * 30, abs=2.5)


def test_on_first_the_window_is_near_7_and_the_order_reverses_without_smoothing(data):
    files = sorted(map(str, (data / "first-raw/images").iterdir()))
    truth = np.array(list(match_labels(data / "first-raw/labels.csv", files).values()))
    scores, _ = score_frames(
        [fits.getdata(file) for file in files], calibration.make_window_parameters(GzipParameters(12)), None
    )
    curves = calibration.compute_window_curves(scores, truth)
    assert curves.window in (7, 8)
    assert curves.complex_mean[0] < curves.simple_mean[0]
