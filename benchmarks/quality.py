"""How much each measure misses on real data, and how often noise and points pass the cut."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.stats import mad_std
from astropy.table import Table

import skysift
from benchmarks.harness import Bench, ResultTable
from benchmarks.harness.recall import grade_best_ranking, rank_with_gzip, rank_with_pybdsf, rank_with_sep
from benchmarks.harness.runs import MEASURES, get_real_mosaic, time_search
from benchmarks.novelty import grade_rare_sources
from skysift.io.images.reader import open_image
from skysift.simulate.sky import simulate_sky
from tests.grading import list_marked_fields, load_grader

Figures = dict[str, dict[str, float]]


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    if bench.data is not None and not bench.quick:
        yield _grade_real_data(bench, bench.data)
        yield _grade_blind_recall(bench, bench.data)
        yield grade_rare_sources(bench, bench.data)
        yield _grade_protege(bench.data)
    yield _count_false_alarms(bench)


def _grade_real_data(bench: Bench, data: Path) -> ResultTable:
    table = ResultTable("Quality on real data", ["Figure", "`gzip`", "Other", "`structure`"])

    def add_figure(name: str, values: dict[str, float], other: str = "") -> None:
        table.add_row(name, f"{values['gzip']:.3f}", other, f"{values['structure']:.3f}")

    def grade_measures(grading_function: str, truth_file: Path, *arguments: object) -> Figures:
        figures: Figures = {}
        for measure in MEASURES:
            time_search(bench, *arguments, "--measure", measure, repeats=1)
            for name, value in getattr(load_grader(data), grading_function)(
                bench.scratch / "run", truth_file
            ).items():
                figures.setdefault(name, {})[measure] = value
        return figures

    for name, options in (("first-raw", []), ("first-png", ["--beam", "3px"])):
        results = grade_measures(
            "cutouts", data / name / "labels.csv", "score", data / name / "images", *options
        )
        add_figure(
            f"`{name}`: best informedness",
            results["best"],
            f"pixels above 3σ {_grade_area_baseline(data, name):.3f}",
        )
        lost = {measure: results["best"][measure] - results["automatic"][measure] for measure in MEASURES}
        add_figure(f"`{name}`: lost by the automatic cut", lost)
    results = grade_measures("field", data / "fields" / "OBJECTS.csv", "scan", *list_marked_fields(data))
    add_figure("`fields`: extended objects selected", results["extended"])
    add_figure("`fields`: artefacts selected", results["artefact"])
    time_search(bench, "scan", data / "emu" / "fields", repeats=1)
    for name, value in (
        load_grader(data).grade_boxes(bench.scratch / "run", data / "emu" / "truth.csv").items()
    ):
        table.add_row(f"`emu`: galaxies {name}", "", "", f"{value:.3f}")
    return table


def _grade_area_baseline(data: Path, name: str) -> float:
    """Return the best informedness of the number of pixels above 3σ in the central 64 × 64."""
    labels, areas = Table.read(data / name / "labels.csv"), []
    for file in labels["file"]:
        pixels = open_image(data / name / "images" / file).read()
        start = (len(pixels) - 64) // 2
        pixels = pixels[start : start + 64, start : start + 64]
        areas.append(
            np.sum(pixels > (0 if pixels.dtype == np.uint8 else 3 * mad_std(pixels, ignore_nan=True)))
        )
    return load_grader(data).best_informedness(areas, np.array(labels["label"] == "complex"))


def _grade_blind_recall(bench: Bench, data: Path) -> ResultTable:
    table = ResultTable(
        "Blind recall",
        ["Mosaic", "skysift", "SEP", "PyBDSF", "The paper's measure"],
        "skysift has its defaults. Each peer has the best of its settings, which is in brackets.",
    )
    for name in ("plain", "crowded"):
        mosaic, truth_file = get_real_mosaic(bench, name), data / "patchwork" / f"{name}-truth.csv"
        time_search(bench, "scan", mosaic, repeats=1)
        figures = load_grader(data).blind(bench.scratch / "run", truth_file)
        table.add_row(
            f"`{name}`",
            f"{figures['recall']:.3f} ({figures['candidates_per_object']:.2f} candidates per object)",
            grade_best_ranking(bench, rank_with_sep(mosaic), truth_file),
            grade_best_ranking(bench, rank_with_pybdsf(bench, mosaic), truth_file) if bench.pybdsf else "",
            grade_best_ranking(bench, rank_with_gzip(bench, mosaic), truth_file),
        )
    return table


def _grade_protege(data: Path) -> ResultTable:
    table = ResultTable(
        "Protege",
        ["Figure", "Protege"],
        "From the scores that Lochner & Rudnick published, after 400 labels.",
    )
    labels = Table.read(data / "mgcls" / "labels.csv")
    figures = load_grader(data).grade_ranking(labels["protege_score"], labels["group"])
    table.add_row("`mgcls`, rare: AUC", f"{figures['rare_auc']:.3f}")
    return table


def _count_false_alarms(bench: Bench) -> ResultTable:
    side, skies, cuts = bench.choose_size(3000, 600), bench.choose_size(10, 1), (1.0, 1.5, 2.0, 2.5, 3.0)
    table = ResultTable(
        "False alarms",
        ["Sky", *(f"≥ {cut:g} bits" for cut in cuts)],
        f"The mean number of objects in {skies} simulated skies of {side}² pixels, with a 3-pixel beam "
        "and noise that varies fourfold. The points have 5 to 5,000σ, and most are faint.",
    )
    for name, points in (("Noise", 0), ("Noise and 2,000 points", 2000)):
        counts = []
        for seed in range(skies):
            sky = simulate_sky(
                (side, side), seed=seed, noise_contrast=4, n_points=points, point_snr=(5, 5000)
            )
            bits = skysift.scan(sky.hdu())["complexity"].value
            counts.append([np.sum(bits >= cut) for cut in cuts])
        table.add_row(name, *(f"{count:.1f}" for count in np.mean(counts, axis=0)))
    return table
