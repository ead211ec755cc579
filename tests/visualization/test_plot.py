import io

import matplotlib
import numpy as np
import pytest
from astropy.table import Table
from matplotlib import pyplot

import skysift
from skysift.simulate.sky import simulate_sky
from tests.cli import commands


@pytest.fixture(scope="module")
def sky():
    return simulate_sky((400, 400), seed=5, n_points=10, n_complex=3, kinds=("ring", "double", "bent"))


@pytest.fixture(scope="module")
def table(sky, tmp_path_factory):
    directory = tmp_path_factory.mktemp("plot")
    mosaic, catalogue = directory / "sky.fits", directory / "catalogue.fits"
    sky.hdu().writeto(mosaic)
    sky.truth["name", "ra", "dec", "kind"].write(catalogue)
    commands.run_command("score", mosaic, "--catalog", catalogue, "-o", directory / "run")
    return Table.read(directory / "run" / "candidates.fits")


@pytest.fixture(autouse=True)
def use_headless_backend():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def test_a_point_source_is_drawn_at_its_sky_position(sky, table):
    row = table[np.argmax(np.where(table["kind"] == "point", table["snr"], 0))]
    figure = skysift.plot(row)
    figure.savefig(io.BytesIO())
    stamp, scores = (axes.images[0] for axes in figure.axes if axes.images)
    assert stamp.get_extent() == scores.get_extent()
    left, _, bottom, _ = stamp.get_extent()
    y, x = np.unravel_index(stamp.get_array().argmax(), stamp.get_array().shape)
    ra, dec = stamp.axes.wcs.pixel_to_world_values(left + 0.5 + x, bottom + 0.5 + y)
    assert (ra, dec) == pytest.approx((row["ra"], row["dec"]), abs=sky.header["CDELT2"] * 0.8)


def test_an_array_gets_pixel_axes_and_its_name_stays_text(sky):
    table = skysift.scan(sky.pixels[:400, :400], beam="3px")
    table["name"] = r"$\oops{$"
    figure = skysift.plot(table[0])
    figure.savefig(io.BytesIO())
    assert figure.axes[0].get_xlabel() == "x (pixels)"
    assert np.mean(figure.axes[0].get_xlim()) == pytest.approx(table["x"][0], abs=1)


def test_a_whole_table_is_refused(table):
    with pytest.raises(skysift.SkysiftError, match=r"table\[0\]"):
        skysift.plot(table)
