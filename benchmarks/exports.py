"""`export` in every format, beside Astropy and `regions` writing the same rows, and `import`."""

import csv
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.nddata import Cutout2D
from astropy.table import Table
from astropy.wcs import WCS
from pyarrow import parquet
from regions import Regions

from benchmarks.harness import Bench, ResultTable, check_result, format_duration, format_ratio
from benchmarks.harness.runs import compile_kernels, time_search
from skysift import get_outline
from skysift.runs.exports.choice import choose
from skysift.runs.exports.cutouts import write_cutouts
from skysift.runs.exports.files import FORMATS, RegionFormat, write_file
from skysift.runs.folder import Run, open_run
from skysift.runs.labels import LabelBook
from skysift.runs.zooniverse.subjects import write_subjects
from skysift.runs.zooniverse.votes import import_votes

VOLUNTEERS = 5


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    compile_kernels(bench)
    sample, side, counts = (
        bench.choose_size(200, 5),
        bench.choose_size(3600, 300),
        bench.choose_size((1000, 30_000), (20,)),
    )
    table = ResultTable(
        "Exports",
        ["Export", "Rows", "Command", "Python", "Peer", "Python's speed-up"],
        f"The peers are Astropy's `Table.write`, and `regions` and `Cutout2D` timed on {sample} rows and "
        f"scaled. Tables are read back whole, and the first {sample} regions and cutouts are, with the "
        f"same positions. `import` reads {VOLUNTEERS} votes for each subject.",
    )
    for count in counts:
        catalogue = bench.inputs.get_catalogue(side, count)
        time_search(
            bench,
            "score",
            bench.inputs.get_mosaic(side),
            "--catalog",
            catalogue,
            "--measure",
            "gzip",
            repeats=1,
        )
        finished_run = open_run(bench.scratch / "run")
        for suffix in (".csv", ".ecsv", ".vot", ".parquet", ".reg", ".crtf"):
            table.add_row(f"`{suffix}`", f"{count:,}", *_time_file(bench, finished_run, suffix, sample))
    for top in bench.choose_size((100, 1000), (10,)):
        table.add_row("`--cutouts`", f"{top:,}", *_time_cutouts(bench, finished_run, top, sample))
        table.add_row(
            "`--zooniverse`",
            f"{top:,}",
            *_format_times(*_time_directory(bench, finished_run, top, "zooniverse", write_subjects)),
        )
        table.add_row("`import`", f"{top:,}", *_time_import(bench, finished_run, top))
    yield table


def _format_times(command: float, python: float, peer: float | None = None) -> list[str]:
    return [
        format_duration(command),
        format_duration(python),
        *((format_duration(peer), format_ratio(peer, python)) if peer else ("", "")),
    ]


def _time_file(bench: Bench, run: Run, suffix: str, sample: int) -> list[str]:
    path, peer_path = bench.scratch / f"out{suffix}", bench.scratch / f"peer{suffix}"
    command = bench.time_skysift("export", run.path, "-o", path, "--overwrite", repeats=1).seconds
    if isinstance(FORMATS[suffix], RegionFormat):
        regions = _read_regions(path, run, sample)
        peer = bench.time_call(lambda: regions.write(str(peer_path), overwrite=True), repeats=1)[0]
        peer *= len(run.table) / sample
    else:
        read = parquet.read_table(path) if suffix == ".parquet" else Table.read(path)
        check_result(
            all(np.array_equal(read[name], run.table[name].value) for name in ("ra", "dec")), "it reads back"
        )
        rows, table_format = choose(run), "votable" if suffix == ".vot" else None
        peer = bench.time_call(lambda: rows.write(peer_path, format=table_format, overwrite=True), repeats=2)[
            0
        ]
    return _format_times(
        command, bench.time_call(lambda: write_file(run, choose(run), path, overwrite=True), 2)[0], peer
    )


def _read_regions(path: Path, run: Run, sample: int) -> Regions:
    """Return the first ``sample`` regions, after checking them against the run."""
    lines = path.read_text().splitlines()
    count = sum(line.startswith(("circle", "poly")) for line in lines)
    check_result(count == len(run.table), "there is a region for each row")
    regions = Regions.parse(
        "\n".join(lines[: len(lines) - count + sample]), format="ds9" if path.suffix == ".reg" else "crtf"
    )
    for region, row in zip(regions, run.table[:sample], strict=True):
        if row["object_id"]:
            position = region.vertices
            expected = run.read_wcs(row["file"]).to_icrs(*get_outline(row).to_polygon().T)
        else:
            position, expected = region.center, (row["ra"], row["dec"])
        is_equal = np.allclose((position.ra.deg, position.dec.deg), expected, rtol=0, atol=1e-8)
        check_result(is_equal, "regions read back")
    return regions


def _time_directory(
    bench: Bench, run: Run, top: int, option: str, write: Callable[..., None]
) -> tuple[float, float]:
    directory = bench.scratch / option
    arguments = (f"--{option}", directory, "--top", top, "--width", 64, "--overwrite")
    command = bench.time_skysift("export", run.path, *arguments, repeats=1).seconds
    check_result(len(list(directory.iterdir())) == top + 1, "there is a file for each row, and an index")
    return command, bench.time_call(
        lambda: write(run, choose(run, top=top), directory, width_pix=64, overwrite=True), 1
    )[0]


def _time_cutouts(bench: Bench, run: Run, top: int, sample: int) -> list[str]:
    command, python = _time_directory(bench, run, top, "cutouts", write_cutouts)
    pixels, header = fits.getdata(run.table["file"][0], header=True)
    rows, wcs = run.table[: min(sample, top)], WCS(header, fix=False)

    def write_with_cutout2d() -> None:
        for name, x, y in rows.iterrows("name", "x", "y"):
            cutout = Cutout2D(pixels, (x, y), 64, wcs=wcs)
            fits.writeto(bench.scratch / f"{name}.fits", cutout.data, cutout.wcs.to_header(), overwrite=True)

    peer = bench.time_call(write_with_cutout2d, repeats=1)[0] * top / len(rows)
    for name in rows["name"]:
        actual, expected = (
            fits.getdata(bench.scratch / f / f"{name}.fits", header=True) for f in ("cutouts", ".")
        )
        has_same_origin = all(actual[1][key] == expected[1][key] for key in ("CRPIX1", "CRPIX2"))
        check_result(has_same_origin and np.array_equal(actual[0], expected[0]), "the cutouts are Cutout2D's")
    return _format_times(command, python, peer)


def _time_import(bench: Bench, run: Run, top: int) -> list[str]:
    path, answer = bench.scratch / "votes.csv", json.dumps([{"task": "T0", "value": "Complex"}])
    with (
        (bench.scratch / "zooniverse" / "manifest.csv").open(newline="") as manifest,
        path.open("w", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(["user_name", "annotations", "subject_data"])
        for subject in csv.DictReader(manifest):
            writer.writerows([f"v{n}", answer, json.dumps({"1": subject})] for n in range(VOLUNTEERS))
    command = bench.time_skysift("import", run.path, path, repeats=1).seconds
    check_result(len(LabelBook(run).entries()) == top, "every subject is labelled")
    return _format_times(command, bench.time_call(lambda: import_votes(run, path), repeats=1)[0])
