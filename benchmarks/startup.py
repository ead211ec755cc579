"""Commands whose time is start-up: `--help`, `info`, `demo`, and the first run after installing."""

import sys
from collections.abc import Iterator

from benchmarks.harness import Bench, ResultTable, check_result, format_duration
from benchmarks.harness.runs import check_tables_equal, compile_kernels, time_search
from skysift.runs.folder import open_run


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    compile_kernels(bench)
    table = ResultTable(
        "Start-up",
        ["Command", "Time"],
        "A first run has an empty cache of compiled kernels. It says that it is compiling, and its table "
        "equals that of a later run.",
    )
    table.add_row(
        "`python -c pass`", format_duration(bench.time_command(sys.executable, "-c", "pass").seconds)
    )
    seconds = bench.time_skysift("--help", repeats=10).seconds
    table.add_row("`skysift --help`", format_duration(seconds))
    for side in bench.choose_size((900, 3600), (300,)):
        seconds = bench.time_skysift("info", bench.inputs.get_mosaic(side)).seconds
        table.add_row(f"`skysift info`, {side}² pixels", format_duration(seconds))
    table.add_row("`skysift demo`", format_duration(bench.time_skysift("demo", "--overwrite").seconds))
    for measure in bench.choose_size(("structure", "gzip"), ("gzip",)):
        seconds = _time_first_run(bench, measure)
        table.add_row(f"First `skysift scan --measure {measure}`", format_duration(seconds))
    yield table


def _time_first_run(bench: Bench, measure: str) -> float:
    arguments = ("scan", bench.inputs.get_mosaic(300), "--measure", measure)
    cache = {"NUMBA_CACHE_DIR": str(bench.scratch / f"cache-{measure}")}
    usage = bench.time_skysift(*arguments, "-o", f"first-{measure}", repeats=1, env=cache)
    check_result("compil" in usage.output.lower(), "a first run says that it is compiling")
    _, later = time_search(bench, *arguments, repeats=1)
    check_tables_equal(open_run(bench.scratch / f"first-{measure}").table, later, "a first and a later run")
    return usage.seconds
