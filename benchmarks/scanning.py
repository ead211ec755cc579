"""`scan` beside SEP, PyBDSF, the recipe over the same frames, and only reading the file."""

import os
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy.spatial import KDTree

import skysift
from benchmarks.harness import (
    Bench,
    ResultTable,
    check_result,
    format_duration,
    format_number,
    format_ratio,
    sep_peer,
)
from benchmarks.harness.peers import run_pybdsf
from benchmarks.harness.runs import (
    MEASURES,
    check_tables_equal,
    compile_kernels,
    get_real_mosaic,
    time_search,
)
from skysift.measures.gzip import GzipMeasure
from skysift.measures.gzip.sliding_window import get_frame_origins, get_stride
from skysift.runs.folder import open_run
from tests.recipe import score_with_recipe


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    compile_kernels(bench)
    frame_count, core_count = bench.choose_size(1500, 20), os.process_cpu_count()
    columns = ["Mosaic", "Peer", "Command", "Speed-up", "Python", "Speed-up"]
    sep_table = ResultTable(
        "`scan` beside SEP",
        ["Mosaic", "SEP script", "Command", "Speed-up", "SEP call", "Python", "Speed-up"],
        f"SEP {version('sep')} estimates the background, extracts at {sep_peer.THRESHOLD_SIGMA}σ with a "
        "segmentation map and no deblending, and converts the positions, on one core. Its script also starts "
        "Python and writes a FITS table. It detects what skysift selects, but ranks nothing.",
    )
    pybdsf_table = ResultTable(
        "`scan` beside PyBDSF", columns, "PyBDSF was not run: name it with `--pybdsf`."
    )
    recipe_table = ResultTable(
        "`scan --measure gzip` beside the recipe",
        columns,
        f"The recipe is timed on {frame_count:,} random frames, on one core, and scaled to all of them. "
        "Its byte counts equal those in the run's map.",
    )
    throughput = ResultTable(
        "Throughput",
        ["Mosaic", "Measure", "Read only", "Scan", "Read, Mpx/s", "Scan, Mpx/s per core"],
        "In Python, from the page cache. Reading is Astropy loading the file and swapping its bytes, on one "
        f"core; the scan uses {core_count}.",
    )
    for name, mosaic in _list_mosaics(bench).items():
        reading, pixels = bench.time_call(lambda path=mosaic: fits.getdata(path).astype(np.float32))
        for measure in MEASURES:
            command, python = _time_scan(bench, mosaic, measure)
            if measure == "gzip":
                peer, table = _time_recipe(bench, pixels, frame_count), recipe_table
            else:
                script, call = _time_sep(bench, mosaic)
                sep_cells = (
                    format_duration(script),
                    *_format_time(command, script),
                    format_duration(call),
                    *_format_time(python, call),
                )
                sep_table.add_row(name, *sep_cells)
                peer, table = _time_pybdsf(bench, mosaic, pybdsf_table), pybdsf_table
            table.add_row(
                name,
                format_duration(peer) if peer else "",
                *_format_time(command, peer),
                *_format_time(python, peer),
            )
            speeds = [
                format_number(pixels.size / 1e6 / seconds) for seconds in (reading, python * core_count)
            ]
            throughput.add_row(name, measure, format_duration(reading), format_duration(python), *speeds)
    yield from (sep_table, pybdsf_table, recipe_table, throughput)


def _format_time(seconds: float, peer_seconds: float | None) -> tuple[str, str]:
    return format_duration(seconds), format_ratio(peer_seconds, seconds) if peer_seconds else ""


def _list_mosaics(bench: Bench) -> dict[str, Path]:
    mosaics = {
        f"simulated, {side}²": bench.inputs.get_mosaic(side)
        for side in bench.choose_size((900, 3600), (300,))
    }
    real = {f"FIRST {name}, 3600²": get_real_mosaic(bench, name) for name in ("plain", "crowded")}
    return mosaics | {name: path for name, path in real.items() if path}


def _time_scan(bench: Bench, mosaic: Path, measure: str) -> tuple[float, float]:
    usage, stored = time_search(bench, "scan", mosaic, "--measure", measure)
    seconds, returned = bench.time_call(lambda: skysift.scan(mosaic, measure=measure))
    check_result(len(stored), "the scan finds something")
    check_tables_equal(stored, returned, "the tables from the command and from Python")
    return usage.seconds, seconds


def _time_sep(bench: Bench, mosaic: Path) -> tuple[float, float]:
    """Time SEP as a script and as a call, and check it against the last run."""
    usage = bench.time_command(sys.executable, sep_peer.__file__, mosaic, "sep.fits")
    seconds, (sources, segmentation) = bench.time_call(lambda: sep_peer.extract_sources(mosaic))
    stored = fits.getdata(bench.scratch / "sep.fits")
    check_result(np.array_equal(stored["ra"], sources["ra"]), "SEP's script and call find the same sources")
    check_result(segmentation.max() == len(sources), "SEP's segmentation map labels every source")
    candidates = open_run(bench.scratch / "run").table
    selected = candidates[candidates["is_complex"]]
    distances, _ = KDTree(np.column_stack([sources["x"], sources["y"]])).query(
        list(selected.iterrows("x", "y"))
    )
    check_result(
        np.mean(distances < selected["size"].value) > 0.9, "SEP detects the objects that skysift selects"
    )
    return usage.seconds, seconds


def _time_pybdsf(bench: Bench, mosaic: Path, table: ResultTable) -> float | None:
    if bench.pybdsf is None:
        return None
    usage, sources, pybdsf_version = run_pybdsf(bench, mosaic)
    check_result(sources, "PyBDSF finds something")
    table.note = (
        f"PyBDSF {pybdsf_version} runs once, with its default settings and the same cores, and writes a "
        "source list. It fits every source, so it does another job: the times compare, the outputs do not. "
        "The command's time includes start-up, the map and the gallery, and its table equals the one from "
        "Python."
    )
    return usage.seconds


def _time_recipe(bench: Bench, pixels: np.ndarray, count: int) -> float:
    measure = GzipMeasure()
    origins = get_frame_origins(pixels.shape, measure)
    sample = np.random.default_rng(0).permutation(origins)[:count]
    seconds, sizes = bench.time_call(
        lambda: [score_with_recipe(pixels[y : y + 64, x : x + 64]) for y, x in sample]
    )
    (map_file,) = (bench.scratch / "run" / "maps").glob("*.complexity.fits")
    mapped = fits.getdata(map_file)[tuple(-(-sample.T // get_stride(measure)))]
    scored = np.isfinite(mapped)
    check_result(
        scored.any() and np.array_equal(mapped[scored], np.array(sizes)[scored]),
        "the map holds the recipe's counts",
    )
    return seconds * len(origins) / len(sample)
