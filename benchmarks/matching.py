"""`match`: its speed beside Astropy's cone search, and how often its best match is the true host."""

from collections.abc import Iterator
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord, search_around_sky
from astropy.table import Table

import skysift
from benchmarks.harness import Bench, ResultTable, check_result, format_duration
from benchmarks.harness.runs import time_search
from skysift.coordinates.spherical import match_nearest
from skysift.runs.folder import Run, open_run
from skysift.search.records.objects import ObjectTables

RANDOM_ROWS_PER_SQUARE_DEGREE = 10_000
REALISATION_COUNT = 10


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    yield _time_matching(bench)
    if bench.data is not None and not bench.quick:
        time_search(bench, "scan", bench.data / "emu" / "fields", repeats=1)
        yield grade_hosts(open_run(bench.scratch / "run"), bench.data / "emu" / "truth.csv")


def _time_matching(bench: Bench) -> ResultTable:
    object_count, row_count = bench.choose_size((100_000, 1_000_000), (200, 5000))
    time_search(bench, "scan", bench.inputs.get_mosaic(bench.choose_size(3600, 600)), repeats=1)
    run, rng = open_run(bench.scratch / "run"), np.random.default_rng(0)
    side_pix = round(
        np.sqrt(row_count / RANDOM_ROWS_PER_SQUARE_DEGREE) * 3600 / run.metadata.images[0].pixel_arcsec
    )
    run = _replicate_objects(run, object_count, side_pix, rng)
    ra, dec = run.read_wcs(run.table["file"][0]).to_icrs(*rng.uniform(0, side_pix, (2, row_count)))
    # The first rows lie on the objects' brightest components, so each object has a match.
    components = run.objects.components
    brightest = components[np.searchsorted(components["object_id"], run.table["object_id"])]
    ra[:object_count], dec[:object_count] = brightest["ra"], brightest["dec"]
    Table({"ra": ra, "dec": dec}).write(path := bench.scratch / "catalogue.fits", overwrite=True)

    seconds, matches = bench.time_call(lambda: skysift.match(run, path), repeats=2)
    own = matches[matches["name"] == np.strings.add("row ", matches["candidate_rank"].astype(str))]
    check_result(len(own) > 0.99 * object_count, "objects match the rows that were put on them")
    radius = np.median(run.table["size_arcsec"]) / 2 * u.arcsec
    peer_seconds, _ = bench.time_call(
        lambda: search_around_sky(
            SkyCoord(run.table["ra"], run.table["dec"]), SkyCoord(ra, dec, unit="deg"), radius
        ),
        repeats=2,
    )
    table = ResultTable(
        "Matching",
        ["Objects", "Catalogue rows", "Matches", "`skysift.match`", "`search_around_sky`"],
        "The objects are copies of a scan's. skysift's time includes reading the catalogue and storing the "
        "matches. Astropy searches arrays in memory, within one radius: half the median size.",
    )
    counts = (f"{count:,}" for count in (object_count, row_count, len(matches)))
    table.add_row(*counts, format_duration(seconds), format_duration(peer_seconds))
    return table


def _replicate_objects(run: Run, count: int, side_pix: int, rng: np.random.Generator) -> Run:
    """Return a run of ``count`` copies of the objects, at random positions on the first image's grid."""
    table, sky = run.table[np.arange(count) % len(run.table)], run.read_wcs(run.table["file"][0])
    shifts = {axis: rng.integers(0, side_pix, count) - table[axis].value.astype(int) for axis in "xy"}
    copy_count = -(-count // len(run.table))
    objects = ObjectTables.concatenate([run.objects] * copy_count, np.arange(copy_count) * len(run.table))
    objects = objects.renumber(np.arange(count + 1))
    table["rank"] = table["object_id"] = np.arange(1, count + 1)
    for records in (table, objects.outlines, objects.components):
        for name in {"x", "y", "x_min", "x_max", "y_min", "y_max"} & set(records.dtype.names):
            records[name] += shifts[name[0]][records["object_id"] - 1]
    for records in (table, objects.components):
        records["ra"][:], records["dec"][:] = sky.to_icrs(records["x"], records["y"])
    return Run(run.path, run.metadata, table, objects)


def read_hosts(run: Run, truth_file: Path) -> Table:
    """Return the hosts, each with the ``row`` of the best candidate in its galaxy's box, or -1."""
    hosts, files = (
        Table.read(truth_file),
        {Path(image.file).name: image.file for image in run.metadata.images},
    )
    hosts["row"], hosts["ra"], hosts["dec"] = -1, np.nan, np.nan
    x, y, row_files = (run.table[name].value for name in ("x", "y", "file"))
    for host in hosts:
        host["ra"], host["dec"] = run.read_wcs(files[host["file"]]).to_icrs(host["host_x"], host["host_y"])
        is_inside = (x >= host["x_min"]) & (x <= host["x_max"]) & (y >= host["y_min"]) & (y <= host["y_max"])
        host["row"] = np.append(np.flatnonzero(is_inside & (row_files == files[host["file"]])), -1)[0]
    hosts["is_training"] = [int(file.partition(".")[0]) % 2 == 0 for file in hosts["file"]]
    return hosts


def grade_hosts(run: Run, truth_file: Path) -> ResultTable:
    """Mix the true hosts with random positions, and count the galaxies whose best match is the true one."""
    hosts, rng = read_hosts(run, truth_file), np.random.default_rng(0)
    skies = [(run.read_wcs(image.file), image) for image in run.metadata.images]
    rows, is_found = hosts["row"].value, hosts["row"].value >= 0
    is_correct = np.zeros((2, REALISATION_COUNT, len(hosts)), bool)
    for realisation in range(REALISATION_COUNT):
        positions = [(hosts["ra"].value, hosts["dec"].value)]
        for sky, image in skies:
            count = rng.poisson(
                RANDOM_ROWS_PER_SQUARE_DEGREE * np.prod(image.shape) * (image.pixel_arcsec / 3600) ** 2
            )
            positions.append(sky.to_icrs(*(rng.uniform(0, side, count) - 0.5 for side in image.shape[::-1])))
        ra, dec = np.concatenate(positions, axis=1)
        matches = skysift.match(run, {"ra": ra, "dec": dec, "index": np.arange(len(ra))}, name="hosts")
        matches, best = matches[matches["match_rank"] == 1], np.full(len(run.table), -1)
        best[matches["candidate_rank"] - 1] = matches["index"]
        nearest, _ = match_nearest(run.table["ra"].value, run.table["dec"].value, ra, dec)
        is_correct[:, realisation] = is_found & (
            np.array([best[rows], nearest[rows]]) == np.arange(len(hosts))
        )
    table = ResultTable(
        "Hosts in EMU",
        ["Fields", "Galaxies found", "Best match is the host", "Nearest to the centre is the host"],
        f"True hosts among {RANDOM_ROWS_PER_SQUARE_DEGREE:,} random positions per square degree, in "
        f"{REALISATION_COUNT} draws. A galaxy is found if a candidate's position is in its box.",
    )
    for label, is_training in (("Even, fitted", True), ("Odd, held out", False)):
        is_in_half = hosts["is_training"].value == is_training
        fractions = is_correct[:, :, is_in_half & is_found].mean(axis=(1, 2))
        table.add_row(
            label,
            f"{(is_in_half & is_found).sum()} of {is_in_half.sum()}",
            *(f"{value:.3f}" for value in fractions),
        )
    return table
