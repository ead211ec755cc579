"""The accuracy of fluxes and sizes: on simulated shapes, on published sizes, and against PyBDSF."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table, vstack
from astropy.wcs import WCS

from benchmarks.harness import Bench, ResultTable
from benchmarks.harness.peers import run_pybdsf
from benchmarks.harness.runs import get_real_mosaic, time_search
from skysift.search.pipeline import run_search
from skysift.search.records.metadata import SearchMode
from skysift.simulate.standards import SHAPES
from tests.grading import load_grader
from tests.photometry.recovery import measure_standards

#: The parameters were chosen on the seeds below this one.
FIRST_SEED = 4
BEAMS_PIX = (3.0, (4.6, 3.4, 30.0))


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    yield grade_simulated_shapes(bench.choose_size(4, 1), bench.choose_size(8, 3))
    if bench.data is not None and (mosaic := get_real_mosaic(bench, "plain")):
        yield _grade_published_sizes(bench, bench.data / "first-galaxies")
        if bench.pybdsf:
            run_pybdsf(bench, mosaic)
            yield compare_with_pybdsf(mosaic, Table.read(bench.scratch / "pybdsf.fits"))


def grade_simulated_shapes(sky_count: int, side_count: int) -> ResultTable:
    truth = vstack(
        [
            measure_standards(side_count, seed=FIRST_SEED + index, beam_pix=BEAMS_PIX[index % 2])
            for index in range(sky_count)
        ]
    )
    table = ResultTable(
        "Simulated shapes",
        ["Shapes", "Count", "Flux within 10%", "Flux within its error", "Size within 10% or a beam"],
        "Uniform shapes of 8 to 30 beams and 2 to 30σ among points. A missed or split shape fails.",
    )
    groups = {"All": np.ones(len(truth), bool)} | {kind: truth["kind"] == kind for kind in SHAPES}
    groups |= {"2 to 4σ": truth["peak_snr"] < 4, "4 to 30σ": truth["peak_snr"] >= 4}
    for name, is_member in groups.items():
        if len(rows := truth[is_member]):
            verdicts = ("is_flux_accurate", "is_flux_covered", "is_size_accurate")
            table.add_row(name, str(len(rows)), *(f"{rows[verdict].mean():.2f}" for verdict in verdicts))
    return table


def _grade_published_sizes(bench: Bench, directory: Path) -> ResultTable:
    time_search(bench, "score", directory / "images", repeats=1)
    figures = load_grader(directory.parent).grade_sizes(bench.scratch / "run", directory / "labels.csv")
    table = ResultTable("Published sizes", ["Catalogue", "Median ratio", "Within 25% of that ratio"])
    for key, name in (("rgz", "Radio Galaxy Zoo"), ("large", "Miraghaei & Best, over 90″")):
        table.add_row(name, f"{figures[f'{key}_ratio']:.2f}", f"{figures[f'{key}_within_25_percent']:.2f}")
    return table


def compare_with_pybdsf(mosaic: Path, sources: Table) -> ResultTable:
    """Compare each complex object's flux with that of the PyBDSF sources inside its outline."""
    result, (pixels, header) = run_search(SearchMode.SCAN, mosaic), fits.getdata(mosaic, header=True)
    x, y = np.rint(WCS(header, fix=False).celestial.world_to_pixel_values(sources["RA"], sources["DEC"]))
    beam_area = np.pi / (4 * np.log(2)) * header["BMAJ"] * header["BMIN"] / header["CDELT2"] ** 2
    records = []
    for row in result.table[result.table["is_complex"]]:
        runs = result.objects.get_outline(row["object_id"])
        is_inside = (runs["y"] == y[:, None]) & (runs["x_min"] <= x[:, None]) & (x[:, None] <= runs["x_max"])
        values = np.concatenate([pixels[run["y"], run["x_min"] : run["x_max"] + 1] for run in runs])
        bright_flux = values[values > 3 * row["rms"]].sum() / beam_area
        records.append((row["flux"], sources["Total_flux"][is_inside.any(axis=1)].sum(), bright_flux))
    flux, peer_flux, bright_flux = np.array(records).T
    faint_fraction = 1 - bright_flux / flux
    table = ResultTable(
        "Fluxes against PyBDSF",
        ["Flux in pixels below 3σ", "Objects", "No PyBDSF source", "Ratio to PyBDSF", "Quartiles"],
        "The ratio is the median of `flux` over the sum of PyBDSF's sources inside the outline.",
    )
    for name, low, high in (("Under 10%", -np.inf, 0.1), ("10 to 30%", 0.1, 0.3), ("Over 30%", 0.3, np.inf)):
        is_member = (faint_fraction >= low) & (faint_fraction < high)
        is_matched = is_member & (peer_flux > 0)
        lower, median, upper = np.percentile(flux[is_matched] / peer_flux[is_matched], [25, 50, 75])
        counts = str(is_member.sum()), str((is_member & ~is_matched).sum())
        table.add_row(name, *counts, f"{median:.2f}", f"{lower:.2f} to {upper:.2f}")
    return table
