"""Catalogues of Galactic images, whose source finders write longitude and latitude under RA and DEC."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from numpy.testing import assert_allclose

import skysift
from skysift.errors import SkysiftError
from skysift.runs.folder import open_run
from tests.cli import commands

X, Y = [40, 60, 90], [50, 80, 45]


@pytest.fixture
def image():
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["GLON-SIN", "GLAT-SIN"], [330, 0.5]
    wcs.wcs.crpix, wcs.wcs.cdelt = [64, 64], [-0.001, 0.001]
    return fits.PrimaryHDU(np.random.default_rng(0).normal(size=(128, 128)).astype("f4"), wcs.to_header())


def make_pybdsf_table(image, equinox=2000.0):
    longitude, latitude = WCS(image.header).wcs_pix2world(X, Y, 0)
    return Table({"Source_id": range(3), "RA": longitude, "DEC": latitude}, meta={"EQUINOX": equinox})


def assert_pixel_positions(table):
    table = table[np.argsort(table["name"])]
    assert_allclose([table["x"].value, table["y"].value], [X, Y], atol=1e-3)


@pytest.mark.parametrize("equinox", [2000.0, 1950.0])
def test_galactic_values_under_ra_and_dec_need_catalog_frame(image, equinox):
    catalog = make_pybdsf_table(image, equinox)
    with pytest.raises(SkysiftError, match=r"RA and DEC appear to hold Galactic.*3 rows.*catalog_frame"):
        skysift.score(image, catalog=catalog, measure="gzip")
    assert_pixel_positions(skysift.score(image, catalog=catalog, measure="gzip", catalog_frame="galactic"))
    overridden = skysift.score(image, catalog=catalog, measure="gzip", catalog_frame="icrs")
    assert overridden["file"].tolist() == [""] * 3


def test_equatorial_positions_on_a_galactic_image_are_accepted(image):
    position = WCS(image.header).pixel_to_world(X, Y).icrs
    catalog = {"Source_id": [0, 1, 2], "RA": position.ra, "DEC": position.dec}
    assert_pixel_positions(skysift.score(image, catalog=catalog, measure="gzip"))


def test_a_chance_match_in_a_wide_area_catalogue_is_not_an_error(image):
    catalog = {"RA": np.linspace(330, 30, 300), "DEC": np.full(300, 0.5)}
    assert set(skysift.score(image, catalog=catalog, measure="gzip")["file"]) == {""}


def test_command_line_option(image, tmp_path):
    image.writeto(tmp_path / "plane.fits")
    make_pybdsf_table(image).write(catalog := tmp_path / "plane.srl.fits")
    arguments = ["score", tmp_path / "plane.fits", "--measure", "gzip", "-o", tmp_path / "run"]
    option = ["--catalog-frame", "galactic"]
    assert "needs --catalog" in commands.run_command(*arguments, *option, exit_code=2)
    assert "--catalog-frame galactic" in commands.run_command(*arguments, "--catalog", catalog, exit_code=1)
    commands.run_command(*arguments, "--catalog", catalog, *option)
    run = open_run(tmp_path / "run")
    assert_pixel_positions(run.table)
    assert run.record["catalogue"]["frame"] == "Galactic"
    assert "RA and DEC, read as Galactic" in commands.run_command("info", catalog, *option)
