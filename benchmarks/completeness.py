"""`completeness`, beside the searches that it has to repeat."""

from collections.abc import Iterator

import numpy as np
from astropy.table import Table

import skysift
from benchmarks.harness import Bench, ResultTable, check_result, format_duration
from benchmarks.harness.runs import compile_kernels, time_search
from skysift.runs.folder import open_run
from skysift.study.completeness import Design, plant_and_search


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    compile_kernels(bench)
    table = ResultTable(
        "Completeness",
        ["Mosaic", "Sources", "Command", "Memory", "Python", "One scan"],
        "On simulated mosaics, with the structure measure. The command and Python recover the same sources. "
        "A small mosaic holds few sources at a time, so it is searched many times.",
    )
    for side, repeats in bench.choose_size(((900, 2), (3600, 10)), ((600, 1),)):
        table.add_row(
            f"{side}²",
            *_time_completeness(
                bench, side, Design(repeats=repeats, sizes_beams=bench.choose_size((4, 8, 16, 32), (8,)))
            ),
        )
    yield table


def _time_completeness(bench: Bench, side: int, design: Design) -> list[str]:
    mosaic, directory = bench.inputs.get_mosaic(side), bench.scratch / "run"
    time_search(bench, "scan", mosaic, repeats=1)
    options = ("--repeats", design.repeats, "--sizes", ",".join(map(str, design.sizes_beams)), "--overwrite")
    usage = bench.time_skysift("completeness", directory, *options, repeats=1)
    seconds, trials = bench.time_call(lambda: plant_and_search(open_run(directory), design), repeats=1)
    stored = Table.read(directory / "completeness" / "planted.csv")["recovered"] == "True"
    check_result(
        np.array_equal(stored, trials["recovered"]) and 0 < stored.mean() < 1, "both recover the same part"
    )
    scan = bench.time_call(lambda: skysift.scan(mosaic))[0]
    return [
        f"{len(trials):,}",
        format_duration(usage.seconds),
        f"{usage.peak_mb:,.0f} MB",
        format_duration(seconds),
        format_duration(scan),
    ]
