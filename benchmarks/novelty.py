"""How well novelty and relevance find rare sources, and what they cost."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table

from benchmarks.harness import Bench, ResultTable, check_result, format_duration
from benchmarks.harness.runs import time_search
from skysift.photometry.shape import measure_shape
from skysift.ranking.novelty import compute_novelty
from skysift.runs.folder import Run, open_run
from skysift.runs.label_entry import Entry
from skysift.runs.population.orders import Population
from skysift.simulate.morphologies import render_source
from tests.grading import load_grader
from tests.ranking.unseen_shapes import PATHS, make_unseen_cutout

_CARD_COUNT, _BATCH_SIZE = 100, 10


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    yield _time_novelty(bench)


def grade_rare_sources(bench: Bench, data: Path) -> ResultTable:
    """Return the table of quality figures, which the ``quality`` benchmark includes."""
    table = ResultTable(
        "Finding rare sources",
        ["Figure", "`complexity`", "`novelty`", "Relevance"],
        f"AUC against the ordinary sources, and the fraction of rare and planted ones in the first "
        f"{_CARD_COUNT} cards. Relevance re-ranks after every {_BATCH_SIZE}.",
    )

    def add_auc(title: str, run: Run, groups: np.ndarray, group: str) -> None:
        figures = (
            load_grader(data).grade_ranking(run.table[score], groups) for score in ("complexity", "novelty")
        )
        table.add_row(f"{title}: AUC", *(f"{values[f'{group}_auc']:.3f}" for values in figures), "")

    for name in ("first-galaxies", "mgcls"):
        run, groups = _score_labelled_set(bench, data / name)
        for group in sorted({"rare", "planted"} & set(groups), reverse=True):
            add_auc(f"`{name}`, {group}", run, groups, group)
        is_rare, population = np.isin(groups, ["rare", "planted"]), Population(run)
        orders = np.arange(len(groups)), population.order_by_novelty(), simulate_review(population, is_rare)
        recalls = (is_rare[order[:_CARD_COUNT]].sum() / is_rare.sum() for order in orders)
        table.add_row(f"`{name}`: first {_CARD_COUNT} cards", *(f"{recall:.2f}" for recall in recalls))

    rng, directory = np.random.default_rng(0), bench.scratch / "unseen"
    directory.mkdir(exist_ok=True)
    header = fits.getheader(data / "first-galaxies/images/0000.fits")
    for index, kind in enumerate([*PATHS] * 4):
        pixels = 1.5e-4 * make_unseen_cutout(kind, rng, side=192)
        fits.writeto(directory / f"{kind}-{index}.fits", pixels, header, overwrite=True)
    add_auc(
        "`first-galaxies`, unseen shapes",
        *_score_labelled_set(bench, data / "first-galaxies", directory),
        "rare",
    )
    return table


def _score_labelled_set(bench: Bench, directory: Path, *unseen: Path) -> tuple[Run, np.ndarray]:
    """Return the run and each row's group. With ``unseen`` cutouts, only those are rare."""
    time_search(bench, "score", directory / "images", *unseen, repeats=1)
    run, labels = open_run(bench.scratch / "run"), Table.read(directory / "labels.csv")
    groups = {
        row["file"]: "ignored" if unseen and row["group"] != "ordinary" else row["group"] for row in labels
    }
    return run, np.array([groups.get(Path(file).name, "rare") for file in run.table["file"]])


def simulate_review(population: Population, is_rare: np.ndarray) -> np.ndarray:
    """Return the rows that a reviewer sees who labels a batch at a time, and then re-ranks."""
    entries: dict[int, Entry] = {}
    while len(entries) < _CARD_COUNT:
        batch = population.order_by_relevance(entries, "interesting")[:_BATCH_SIZE].tolist()
        entries |= {row: Entry("interesting" if is_rare[row] else "simple") for row in batch}
    return np.array(list(entries))


def _time_novelty(bench: Bench) -> ResultTable:
    count, rng = bench.choose_size(100_000, 200), np.random.default_rng(0)
    stamps = [np.pad(render_source("double", rng.uniform(1, 6), 3.0, rng), 4) for _ in range(200)]
    masks = [stamp > 0.05 for stamp in stamps]

    def measure_shapes() -> list[np.ndarray]:
        return [
            measure_shape(stamps[i % 200], masks[i % 200], noise=0.015, beam_pix=3.0) for i in range(count)
        ]

    measure_shape(stamps[0], masks[0], noise=0.015, beam_pix=3.0)  # Loads the kernel.
    shape_seconds, parts = bench.time_call(measure_shapes)
    shapes = np.concatenate(parts)
    shapes["structure_bits"] = 10
    novelty_seconds, novelty = bench.time_call(lambda: compute_novelty(shapes))
    check_result(np.isfinite(novelty).all(), "every object has a novelty")
    side = bench.choose_size(3600, 300)
    usage, candidates = time_search(bench, "scan", bench.inputs.get_mosaic(side), "--workers", 1)
    scan_count = len(candidates)
    scan_seconds = (shape_seconds + novelty_seconds) * scan_count / count
    table = ResultTable(
        f"Features and novelty for {count:,} objects",
        ["Work", "Time"],
        f"On one core, for doubles 1 to 6 beams long. At that rate they take "
        f"{scan_seconds / usage.seconds:.1%} of the scan of a {side}² mosaic with {scan_count:,} objects.",
    )
    table.add_row("Shape features", format_duration(shape_seconds))
    table.add_row("Novelty", format_duration(novelty_seconds))
    return table
