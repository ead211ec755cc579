import shutil

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from skysift.runs.folder import open_run
from skysift.simulate.sky import simulate_sky
from tests.cli.commands import run_command

AWKWARD_NAMES = [
    "=1+1",
    "<script>alert(1)</script>",
    "a}b",
    "x{\"y'; z, [w] # \\",
    "field.png",
    "../Ünï",
    "a}B",
]


@pytest.fixture(scope="session")
def sky():
    return simulate_sky(
        (300, 360), seed=8, beam_pix=(4.0, 3.0, 20.0), n_complex=4, n_points=6, centre=(0, -40)
    )


@pytest.fixture(scope="session")
def finished(tmp_path_factory, sky):
    """Runs of a catalogue with awkward names and one row outside, and of a scan with no WCS."""
    directory = tmp_path_factory.mktemp("exports")
    sky.hdu().writeto(directory / "sky.fits")
    fits.writeto(directory / "bare.fits", sky.pixels)
    catalogue = Table([sky.truth[name] for name in ("name", "ra", "dec")])
    catalogue.add_row(["outside", 120.0, 0.25])
    catalogue["name"] = [*AWKWARD_NAMES, *catalogue["name"][len(AWKWARD_NAMES) :]]
    catalogue["Label"] = "@theirs"
    catalogue["DEJ"] = "-40:00:01.5"
    catalogue["spectrum"] = np.arange(22.0).reshape(11, 2)
    catalogue["parts"] = MaskedColumn(np.arange(11), mask=np.arange(11) == 10)
    catalogue.write(directory / "catalogue.ecsv")
    options = ("--measure", "gzip", "--cut", "top:30%")
    run_command(
        "score",
        directory / "sky.fits",
        "--catalog",
        directory / "catalogue.ecsv",
        "-o",
        directory / "rows",
        *options,
    )
    run_command("scan", directory / "bare.fits", "-o", directory / "bare", *options)
    return directory


@pytest.fixture
def run(finished, tmp_path):
    """A copy of the catalogue's run, free to label."""
    return open_run(shutil.copytree(finished / "rows", tmp_path / "run"))


@pytest.fixture
def bare_run(finished, tmp_path):
    """A copy of the scan with no WCS."""
    return open_run(shutil.copytree(finished / "bare", tmp_path / "bare"))
