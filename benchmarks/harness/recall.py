"""The peers' blind recall. None of them ranks objects, so each is tried with several settings and orders."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from scipy import ndimage

from benchmarks.harness import Bench
from benchmarks.harness.peers import run_pybdsf
from benchmarks.harness.runs import time_search
from benchmarks.harness.sep_peer import extract_sources
from tests.grading import load_grader


class Ranking(NamedTuple):
    """Positions in degrees, best first, and the setting that gave them."""

    setting: str
    ra: np.ndarray
    dec: np.ndarray


def grade_best_ranking(bench: Bench, rankings: Iterator[Ranking], truth_file: Path) -> str:
    """Return the highest blind recall of ``rankings``, with its setting."""
    grader, recalls = load_grader(bench.data), {}
    for setting, ra, dec in rankings:
        rows = Table({"rank": np.arange(len(ra)), "ra": ra, "dec": dec})
        rows.write(bench.scratch / "candidates.fits", overwrite=True)
        recalls[setting] = grader.blind(bench.scratch, truth_file)["recall"]
    best_setting = max(recalls, key=recalls.__getitem__)
    return f"{recalls[best_setting]:.3f} ({best_setting})"


def rank_with_sep(mosaic: Path) -> Iterator[Ranking]:
    for threshold_sigma in (1.5, 2.0, 2.5, 3.0):
        sources, _ = extract_sources(mosaic, threshold_sigma)
        for order, scores in {
            "area": sources["npix"],
            "size": sources["a"],
            "flux": sources["flux"],
            "flux over peak": sources["flux"] / sources["peak"],
        }.items():
            ranked = sources[np.argsort(-scores)]
            yield Ranking(f"{threshold_sigma:g}σ, by {order}", ranked["ra"], ranked["dec"])


def rank_with_pybdsf(bench: Bench, mosaic: Path) -> Iterator[Ranking]:
    """Yield orders of PyBDSF's sources, one to an island."""
    run_pybdsf(bench, mosaic)
    sources = fits.getdata(bench.scratch / "pybdsf.fits")
    for order, scores in {
        "size": sources["Maj"],
        "flux over peak": sources["Isl_Total_flux"] / sources["Peak_flux"],
        "flux less peak": sources["Isl_Total_flux"] - sources["Peak_flux"],
    }.items():
        ranked = sources[np.argsort(-scores)]
        ranked = ranked[np.sort(np.unique(ranked["Isl_id"], return_index=True)[1])]
        yield Ranking(f"by {order}", ranked["RA"], ranked["DEC"])


def rank_with_gzip(bench: Bench, mosaic: Path) -> Iterator[Ranking]:
    """Yield the scan's merged objects, its unmerged frames at several strides, and its map's peaks."""
    _, objects = time_search(bench, "scan", mosaic, "--measure", "gzip", repeats=1)
    yield Ranking("merged objects", objects["ra"].value, objects["dec"].value)
    (map_file,) = (bench.scratch / "run" / "maps").glob("*.complexity.fits")
    scores, header = fits.getdata(map_file, header=True)
    scores, wcs, stride_pix = np.nan_to_num(scores), WCS(header, fix=False), header["MAPSTEP"]
    y, x = np.indices(scores.shape)
    masks = {
        f"frames every {step * stride_pix} px": (x % step == 0) & (y % step == 0) for step in (1, 2, 3, 4)
    }
    for setting, mask in masks.items():
        order = np.argsort(-scores[mask], kind="stable")
        yield Ranking(setting, *wcs.pixel_to_world_values(x[mask][order], y[mask][order]))
    for sigma, side in product((0, 1, 1.5, 2), (3, 5, 7)):
        smoothed = ndimage.gaussian_filter(scores, sigma)
        rows, columns = np.nonzero(smoothed == ndimage.maximum_filter(smoothed, side))
        order = np.argsort(-smoothed[rows, columns], kind="stable")
        setting = f"best frame in {side * stride_pix} px, smoothed by {sigma * stride_pix:g} px"
        yield Ranking(setting, *wcs.pixel_to_world_values(columns[order], rows[order]))
