"""`apparent_complexity` on a stack, beside the SciPy recipe."""

from collections.abc import Iterator

import numpy as np
from astropy.io import fits

from benchmarks.harness import Bench, ResultTable, check_result, format_duration, format_ratio
from skysift import apparent_complexity
from tests.recipe import score_with_recipe


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    table = ResultTable(
        "The gzip measure on a stack",
        ["Stack", "Recipe", "One core", "Speed-up", "Two cores", "Speed-up"],
        "Times are per 64 × 64 frame, in Python. The recipe is run on every frame, and its byte counts "
        "are equal.",
    )
    stacks = {"simulated": bench.inputs.get_stack(bench.choose_size(100, 10))}
    if not bench.quick:
        stacks["large simulated"] = bench.inputs.get_stack(3000)
    if bench.data:
        files = sorted((bench.data / "first-raw" / "images").glob("*.fits"))[: bench.choose_size(None, 10)]
        stacks["FIRST"] = np.stack([np.squeeze(fits.getdata(file)) for file in files])
    for name, stack in stacks.items():
        table.add_row(f"{name}, {len(stack):,} frames", *_compare_with_recipe(bench, stack))
    yield table


def _compare_with_recipe(bench: Bench, stack: np.ndarray) -> list[str]:
    peer, expected = bench.time_call(lambda: [score_with_recipe(frame) for frame in stack])
    for workers in (1, 2):
        check_result(
            apparent_complexity(stack, workers=workers).tolist() == expected,
            "the byte counts are the recipe's",
        )
    serial, _ = bench.time_call(lambda: apparent_complexity(stack, workers=1))
    parallel, _ = bench.time_call(lambda: apparent_complexity(stack, workers=2))
    per_frame = [format_duration(seconds / len(stack)) for seconds in (peer, serial, parallel)]
    return [
        per_frame[0],
        per_frame[1],
        format_ratio(peer, serial),
        per_frame[2],
        format_ratio(peer, parallel),
    ]
