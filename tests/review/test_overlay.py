"""Overlays through the page, `plot` and the Zooniverse export."""

import numpy as np
import pytest
from astropy.io import fits
from click.testing import CliRunner
from matplotlib import pyplot
from PIL import Image
from playwright.sync_api import expect

import skysift
from skysift.cli.main import main
from skysift.errors import SkysiftError
from skysift.runs.folder import open_run
from tests.review.pages import open_page, press_keys
from tests.review.serving import Server


@pytest.fixture(scope="module")
def overlay_paths(scored_directory, mosaic, tmp_path_factory):
    """Two images of pure noise that cover the first candidate, and not the second."""
    row, header = open_run(scored_directory).table[0], fits.getheader(mosaic)
    header["CRPIX1"] -= round(row["x"]) - 40
    header["CRPIX2"] -= round(row["y"]) - 40
    paths = [tmp_path_factory.mktemp("overlay") / name for name in ("<b>infrared.fits", "optical.fits")]
    for seed, path in enumerate(paths):
        fits.writeto(path, np.random.default_rng(seed).normal(size=(80, 80)), header)
    return paths


def test_a_key_cycles_through_the_overlays(run_directory, overlay_paths, context):
    with Server(run_directory, options=["--no-browser", "--overlay", *overlay_paths]) as server:
        page = open_page(context, server)
        captions, contours = page.locator(".card .sky figcaption"), page.locator(".card .contours").first
        radio_url = page.locator(".card .sky img").first.get_attribute("src")
        press_keys(page, "v")
        expect(captions.first).to_have_text("<b>infrared.fits (1 of 2)")
        expect(captions.nth(1)).to_have_text("No overlay covers this candidate")
        assert contours.get_attribute("d").startswith("M")
        assert page.locator(".card .sky img").first.get_attribute("src") != radio_url
        press_keys(page, "v")
        expect(captions.first).to_have_text("optical.fits (2 of 2)")
        press_keys(page, "v")
        expect(contours).to_have_attribute("d", "")
        expect(page.locator(".card .sky img").first).to_have_attribute("src", radio_url)


def test_plot_adds_a_panel_for_each_overlay(run, overlay_paths):
    figure = skysift.plot(run.table[0], overlay=overlay_paths)
    assert [len(axes.collections) for axes in figure.axes] == [0, 0, 1, 1]
    pyplot.close(figure)
    with pytest.raises(SkysiftError, match="no image in `overlay` covers"):
        skysift.plot(run.table[1], overlay=overlay_paths)


def test_zooniverse_pictures_gain_panels(run_directory, overlay_paths, run_cli, tmp_path):
    run_cli("export", run_directory, "--overlay", *overlay_paths, "--top", 2, "--zooniverse", tmp_path / "z")
    widths = []
    for path in (tmp_path / "z").glob("*.jpg"):
        with Image.open(path) as image:
            widths.append(image.width)
    assert sorted(widths) == [512, 1536]


def test_invalid_commands_write_nothing(run_directory, overlay_paths, tmp_path):
    header = fits.getheader(overlay_paths[0])
    header["CRVAL1"] += 40
    fits.writeto(tmp_path / "distant.fits", np.ones((80, 80)), header)
    output = tmp_path / "output.csv"
    for arguments, message in [
        (["--zooniverse", output, "--overlay", tmp_path / "distant.fits"], "no candidate lies on"),
        (["--zooniverse", output, overlay_paths[0]], "unexpected extra argument"),
        (["-o", output, "--overlay", overlay_paths[0]], "--overlay is for --zooniverse"),
    ]:
        result = CliRunner().invoke(main, ["export", *map(str, [run_directory, *arguments])])
        assert result.exit_code != 0
        assert message in result.output
        assert not output.exists()
