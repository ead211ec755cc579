"""A mosaic sixteen times the size, plain and tile-compressed, and the same table from any workers."""

import os
from collections.abc import Iterator
from functools import partial

from astropy.io import fits
lazy from distributed import LocalCluster

import skysift
from benchmarks.harness import Bench, ResultTable, check_result, format_duration, format_ratio
from benchmarks.harness.runs import (
    MEASURES,
    check_tables_equal,
    compile_kernels,
    get_real_mosaic,
    time_search,
)


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    compile_kernels(bench)
    yield _time_large_mosaics(bench)
    yield _time_threads(bench)
    yield _time_workers(bench)


def _time_large_mosaics(bench: Bench) -> ResultTable:
    real = get_real_mosaic(bench, "crowded")
    base, copies = real or bench.inputs.get_mosaic(bench.choose_size(3600, 300)), bench.choose_size(4, 2)
    side = fits.getval(base, "NAXIS1")
    table = ResultTable(
        "Large mosaics",
        [
            "Measure",
            "Storage",
            f"{side:,}²",
            f"{side * copies:,}²",
            "Ratio",
            "Memory",
            "Core-hours for 10¹² pixels",
        ],
        f"Whole `scan` commands on {'the crowded FIRST' if real else 'a simulated'} mosaic, and on {copies} "
        f"× {copies} copies of it. Memory is the peak of the larger run's resident memory, mapped files "
        "aside, sampled every 20 ms.",
    )
    for measure in MEASURES:
        for storage, compressed in (("plain", False), ("tile-compressed", True)):
            (small, small_table), (large, large_table) = (
                time_search(
                    bench,
                    "scan",
                    bench.inputs.get_tiled_mosaic(base, n, compressed=compressed),
                    "--measure",
                    measure,
                )
                for n in (1, copies)
            )
            check_result(
                0.75 < len(large_table) / len(small_table) / copies**2 < 1.25,
                "each copy holds about the same candidates",
            )
            table.add_row(
                measure,
                storage,
                format_duration(small.seconds),
                format_duration(large.seconds),
                format_ratio(large.seconds, small.seconds),
                f"{large.peak_mb:,.0f} MB",
                f"{large.seconds * os.process_cpu_count() / 3600 * 1e12 / (side * copies) ** 2:,.0f}",
            )
    return table


def _time_threads(bench: Bench) -> ResultTable:
    table = ResultTable(
        "Two threads against one",
        ["Mosaic", "Measure", "One thread", "Two threads", "Speed-up", "Single-threaded fraction"],
        "`skysift.scan` in Python, on simulated sky. The fraction follows from the times by Amdahl's law, "
        "so it includes any time that the threads lose to each other.",
    )
    side = bench.choose_size(3600, 300)
    for copies in bench.choose_size((1, 4), (1,)):
        mosaic = bench.inputs.get_tiled_mosaic(bench.inputs.get_mosaic(side), copies)
        for measure in MEASURES:
            (serial, expected), (parallel, actual) = (
                bench.time_call(partial(skysift.scan, mosaic, measure=measure, workers=workers))
                for workers in (1, 2)
            )
            check_tables_equal(expected, actual, "the tables from one thread and from two")
            times = format_duration(serial), format_duration(parallel), format_ratio(serial, parallel)
            table.add_row(f"{side * copies:,}²", measure, *times, f"{2 * parallel / serial - 1:.0%}")
    return table


def _time_workers(bench: Bench) -> ResultTable:
    side = bench.choose_size(3600, 300)
    table = ResultTable(
        "Threads and Dask",
        ["Measure", "One thread", "Two threads", "Dask", "Identical rows"],
        f"Whole `scan` commands on {side}² simulated pixels. Dask has two worker processes on the same "
        "machine, which have already done one small scan.",
    )
    for measure in bench.choose_size(MEASURES, ("structure",)):
        scan = partial(time_search, bench, "scan", "--measure", measure)
        # Even an idle cluster takes CPU time, so the threads go first.
        results = [scan(bench.inputs.get_mosaic(side), "--workers", workers) for workers in (1, 2)]
        with LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster:
            scan(bench.inputs.get_mosaic(300), "--scheduler", cluster.scheduler_address, repeats=1)
            results.append(scan(bench.inputs.get_mosaic(side), "--scheduler", cluster.scheduler_address))
        for _, actual in results[1:]:
            check_tables_equal(results[0][1], actual, "the tables from one thread and from more")
        table.add_row(
            measure, *(format_duration(usage.seconds) for usage, _ in results), f"{len(results[0][1]):,}"
        )
    return table
