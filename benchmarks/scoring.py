"""`score` on cutouts and on catalogue rows, beside plain loops, and how its time grows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

import skysift
from benchmarks.harness import Bench, ResultTable, check_result, format_duration, format_ratio, peers
from benchmarks.harness.runs import MEASURES, check_tables_equal, compile_kernels, time_search


class Workload(NamedTuple):
    """An input, with the peer's scores of a sample of it and the peer's time for all of it."""

    source: Path
    catalogue: Path | None
    key: str
    expected: Table
    peer_seconds: float


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    compile_kernels(bench)
    counts = bench.choose_size((1_000, 10_000, 100_000), (10, 20, 200))
    sample = bench.choose_size(1000, 10)
    columns = ["Rows", "Measure", "Peer", "Command", "Speed-up", "Python", "Speed-up"]
    method = (
        f" It is timed on {sample:,} of the rows, on one core, and scaled. Its positions and byte counts "
        "equal skysift's. The command's table equals the one from Python, which is not timed on the "
        "largest input."
    )
    cutouts = ResultTable(
        "`score` on FITS cutouts", columns, "The peer is a loop over Astropy and the recipe." + method
    )
    side = bench.choose_size(3600, 300)
    rows = ResultTable(
        f"`score --catalog` on {side}² pixels",
        columns,
        "The rows are the sources, then random positions. The peer is `Cutout2D` and the recipe." + method,
    )
    growth = ResultTable("Ten times the rows", ["Input", "Measure", f"{counts[2]:,} against {counts[1]:,}"])
    for name, table, workloads in (
        ("cutouts", cutouts, [_make_cutout_workload(bench, n, sample) for n in counts]),
        ("catalogue rows", rows, [_make_catalogue_workload(bench, side, n, sample) for n in counts]),
    ):
        for measure in MEASURES:
            times = []
            for count, workload in zip(counts, workloads, strict=True):
                command, cells = _time_score(bench, workload, measure, count, in_python=count < counts[2])
                table.add_row(f"{count:,}", measure, format_duration(workload.peer_seconds), *cells)
                times.append(command)
            growth.add_row(name, measure, format_ratio(times[2], times[1]))
        yield table
    yield growth
    yield _time_large_catalogue(bench, side, bench.choose_size(1_000_000, 300))


def _time_large_catalogue(bench: Bench, side: int, row_count: int) -> ResultTable:
    table = ResultTable(
        f"{row_count:,} catalogue rows",
        ["Measure", "Command", "CPU", "Memory"],
        f"One whole `score --catalog` command on {side}² pixels. CPU is user and system time over all cores.",
    )
    arguments = (
        "score",
        bench.inputs.get_mosaic(side),
        "--catalog",
        bench.inputs.get_catalogue(side, row_count),
    )
    for measure in MEASURES:
        usage, stored = time_search(bench, *arguments, "--measure", measure, repeats=1)
        check_result(np.isfinite(stored["complexity"]).sum() == row_count, "every row is scored")
        table.add_row(
            measure,
            format_duration(usage.seconds),
            format_duration(usage.cpu_seconds),
            f"{usage.peak_mb:,.0f} MB",
        )
    return table


def _make_cutout_workload(bench: Bench, count: int, sample: int) -> Workload:
    directory = bench.inputs.get_cutouts(count)
    files = sorted(directory.iterdir())[:: count // sample]
    seconds, expected = bench.time_call(lambda: peers.score_files(files))
    return Workload(directory, None, "file", expected, seconds * count / len(files))


def _make_catalogue_workload(bench: Bench, side: int, count: int, sample: int) -> Workload:
    mosaic, catalogue = bench.inputs.get_mosaic(side), bench.inputs.get_catalogue(side, count)
    pixels, header = fits.getdata(mosaic, header=True)
    sampled_rows, wcs = Table.read(catalogue)[:: count // sample], WCS(header, fix=False)
    seconds, expected = bench.time_call(lambda: peers.score_rows(pixels, wcs, sampled_rows))
    return Workload(mosaic, catalogue, "name", expected, seconds * count / len(sampled_rows))


def _time_score(
    bench: Bench, workload: Workload, measure: str, count: int, *, in_python: bool
) -> tuple[float, list[str]]:
    options: list[Any] = ["--catalog", workload.catalogue] if workload.catalogue else []
    usage, stored = time_search(bench, "score", workload.source, *options, "--measure", measure)
    check_result(len(stored) == count and np.isfinite(stored["complexity"]).all(), "every row is scored")
    _check_against_peer(stored, workload, measure)
    cells = [format_duration(usage.seconds), format_ratio(workload.peer_seconds, usage.seconds), "", ""]
    if in_python:
        seconds, returned = bench.time_call(
            lambda: skysift.score(workload.source, catalog=workload.catalogue, measure=measure)
        )
        check_tables_equal(stored, returned, "the tables from the command and from Python")
        cells[2:] = format_duration(seconds), format_ratio(workload.peer_seconds, seconds)
    return usage.seconds, cells


def _check_against_peer(stored: Table, workload: Workload, measure: str) -> None:
    index = {key: row for row, key in enumerate(stored[workload.key].tolist())}
    actual = stored[[index[key] for key in workload.expected[workload.key].tolist()]]
    for name in (
        set(workload.expected.colnames)
        - {workload.key}
        - (set() if measure == "gzip" else {"complexity", "snr"})
    ):
        check_result(
            np.allclose(actual[name].value, workload.expected[name], rtol=0, atol=1e-5),
            f"{name!r} is the peer's",
        )
