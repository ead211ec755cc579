"""How well "More like these" finds bent, FR I and FR II radio galaxies among real FIRST pictures."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, ResultTable, check_result
from benchmarks.harness.runs import MEASURES, time_search
from skysift.review.session import ReviewSession
from skysift.runs.folder import open_run

CLASSES = ("Bent", "FRI", "FRII")


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    if bench.data is None:
        return
    directory = bench.data / "first-png"
    with (directory / "labels.csv").open(newline="") as file:
        classes = {row["file"]: row["morphology"] for row in csv.DictReader(file)}
    files = sorted((directory / "images").iterdir())[: bench.choose_size(None, 80)]
    count = bench.choose_size(100, 10)

    table = ResultTable(
        "More like these, on FIRST pictures",
        ["Pictures", "Measure", "Labelled, then counted", *CLASSES],
        "The top of the ranking is labelled, the target class as interesting and the rest as simple. Each "
        "cell counts that class among as many again after re-ranking, and in brackets in the order of score.",
    )
    for measure in MEASURES:
        time_search(bench, "score", *files, "--beam", "3px", "--measure", measure, repeats=1)
        session = ReviewSession(open_run(bench.scratch / "run"))
        truth = np.array([classes[Path(file).name] for file in session.table["file"]])
        cells = [_format_recall(session, truth == target, count) for target in CLASSES]
        table.add_row(len(files), measure, count, *cells)
    yield table


def _format_recall(session: ReviewSession, is_positive: np.ndarray, count: int) -> str:
    labels = {
        str(session.names[i]): {"label": "interesting" if is_positive[i] else "simple"} for i in range(count)
    }
    session.book.update_many(labels)
    order = session.rerank_candidates("interesting").order
    session.book.path.unlink()
    check_result(
        sorted(order) == list(range(count, len(is_positive))),
        "the re-ranking lists each unlabelled candidate once",
    )
    return f"{is_positive[order[:count]].sum()} ({is_positive[count : 2 * count].sum()})"
