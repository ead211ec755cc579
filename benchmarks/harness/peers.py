"""What an astronomer would write or run without skysift."""

import gzip
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.nddata import Cutout2D
from astropy.table import Table
from astropy.wcs import WCS

from benchmarks.harness.bench import Bench, Usage
from tests.recipe import smooth_with_recipe

# It stops unless it knows a frequency, which not every header states and which changes no fit.
_PYBDSF = """
import sys, bdsf
image = bdsf.process_image(sys.argv[1], frequency=1.4e9, quiet=True)
image.write_catalog(outfile="pybdsf.fits", format="fits", catalog_type="srl", clobber=True)
print("version", bdsf.__version__)
"""


def run_pybdsf(bench: Bench, mosaic: Path) -> tuple[Usage, int, str]:
    """Time PyBDSF with its default settings. Also return how many sources it found, and its version."""
    # It writes logs beside its input.
    link = bench.scratch / "pybdsf-input.fits"
    link.write_bytes(mosaic.read_bytes())
    usage = bench.time_command(bench.pybdsf, "-c", _PYBDSF, link.name, repeats=1)
    return (
        usage,
        len(fits.getdata(bench.scratch / "pybdsf.fits")),
        re.findall(r"version (\S+)", usage.output)[-1],
    )


def score_files(files: Sequence[Path]) -> Table:
    """Score FITS cutouts in a plain loop."""
    rows = []
    for file in files:
        with fits.open(file) as hdus:
            pixels, wcs = hdus[0].data, WCS(hdus[0].header, fix=False)
            y, x = (np.array(pixels.shape) - 1) / 2
            rows.append(
                (str(file), x, y, *map(float, wcs.pixel_to_world_values(x, y)), *_score_frame(pixels))
            )
    return Table(rows=rows, names=("file", "x", "y", "ra", "dec", "complexity", "snr"))


def score_rows(pixels: np.ndarray, wcs: WCS, catalogue: Table) -> Table:
    """Score catalogue rows with ``Cutout2D``. It is given pixel positions and no WCS, its fastest use."""
    positions = zip(
        catalogue["name"], *wcs.world_to_pixel_values(catalogue["ra"], catalogue["dec"]), strict=True
    )
    rows = [(name, x, y, *_score_frame(Cutout2D(pixels, (x, y), 64).data)) for name, x, y in positions]
    return Table(rows=rows, names=("name", "x", "y", "complexity", "snr"))


def _score_frame(pixels: np.ndarray) -> tuple[int, float]:
    frame = smooth_with_recipe(pixels)
    return len(gzip.compress(frame.tobytes(), 9, mtime=0)), frame.mean() / frame.std() if frame.any() else 0.0
