"""The whole study: its time, and that it gives the same numbers each time."""

import json
from collections.abc import Iterator
from pathlib import Path

from astropy.io import fits
from astropy.nddata import Cutout2D

from benchmarks.harness import Bench, ResultTable, check_result, format_duration
from benchmarks.harness.runs import compile_kernels
from skysift.simulate.sky import simulate_sky
from skysift.study.api import run_study


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    compile_kernels(bench)
    table = ResultTable(
        "The study",
        ["Labelled set", "Command", "Python"],
        "Both write the report and its figures, and every number in their two `study.json` files is the "
        "same.",
    )
    count = bench.choose_size(100, 40)
    sets = {
        "simulated": bench.inputs.get_or_create(
            f"labelled-{count}", lambda directory: _write_labelled_set(directory, count)
        )
    }
    if not bench.quick and bench.data:
        sets["FIRST"] = bench.data / "first-raw"
    elif not bench.quick:
        sets["large simulated"] = bench.inputs.get_or_create(
            "labelled-900", lambda directory: _write_labelled_set(directory, 900)
        )
    for name, directory in sets.items():
        command, python = _time_study(bench, directory / "images", directory / "labels.csv")
        size = len(list((directory / "images").iterdir()))
        table.add_row(f"{name}, {size} cutouts", format_duration(command), format_duration(python))
    yield table


def _time_study(bench: Bench, images: Path, labels: Path) -> tuple[float, float]:
    first, second = bench.scratch / "command", bench.scratch / "python"
    usage = bench.time_skysift("study", images, "--labels", labels, "-o", first, "--overwrite", repeats=1)
    seconds, _ = bench.time_call(lambda: run_study(images, labels).write(second, overwrite=True), repeats=1)
    results = [json.loads((directory / "study.json").read_text()) for directory in (first, second)]
    check_result(results[0] == results[1], "two studies give the same numbers")
    return usage.seconds, seconds


def _write_labelled_set(directory: Path, count: int) -> None:
    side = round(140 * count**0.5)
    sky = simulate_sky(
        (side, side), seed=count, n_complex=count // 2, n_points=count // 2, size_beams=(4, 14)
    )
    (directory / "images").mkdir(parents=True, exist_ok=True)
    lines = ["file,label"]
    for name, kind, x, y in sky.truth.iterrows("name", "kind", "x", "y"):
        pixels = Cutout2D(sky.pixels, (x, y), 64, mode="partial").data
        fits.writeto(directory / "images" / f"{name}.fits", pixels, sky.header, overwrite=True)
        lines.append(f"{name}.fits,{'simple' if kind == 'point' else 'complex'}")
    (directory / "labels.csv").write_text("\n".join(lines))
