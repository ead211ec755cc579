"""Searches timed through the command line and through Python."""

from pathlib import Path

import numpy as np
from astropy.table import Table

import skysift
from benchmarks.harness.bench import Bench, Usage, check_result
from skysift.runs.folder import open_run

MEASURES = ("structure", "gzip")


def time_search(bench: Bench, *arguments: object, repeats: int = 3) -> tuple[Usage, Table]:
    """Time a whole ``scan`` or ``score`` command, and return its table too. The run is ``scratch/run``."""
    usage = bench.time_skysift(*arguments, "-o", "run", "--overwrite", repeats=repeats)
    return usage, open_run(bench.scratch / "run").table


def check_tables_equal(first: Table, second: Table, subject: str) -> None:
    """Stop the case unless two tables hold exactly the same values."""
    check_result(
        first.colnames == second.colnames and len(first) == len(second), f"{subject} have the same shape"
    )
    for name in first.colnames:
        same = np.array_equal(first[name], second[name], equal_nan=first[name].dtype.kind == "f")
        check_result(same, f"{subject} have the same {name!r}")


def compile_kernels(bench: Bench) -> None:
    """Compile and load every kernel, which only the start-up case should pay for."""
    for measure in MEASURES:
        skysift.scan(bench.inputs.get_mosaic(300), measure=measure)
        skysift.score(bench.inputs.get_cutouts(20), measure=measure)


def get_real_mosaic(bench: Bench, name: str) -> Path | None:
    """Return a patchwork mosaic as plain FITS, if the real data are there and the run is a full one."""
    if bench.data is None or bench.quick:
        return None
    return bench.inputs.get_tiled_mosaic(bench.data / "patchwork" / f"{name}.fits.fz", 1)
