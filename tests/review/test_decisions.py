"""Joining candidates and detaching components, from Python, in exports and in the page."""

import shutil

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from click.testing import CliRunner
from playwright.sync_api import expect

import skysift
from skysift.cli.main import main
from skysift.runs.decisions.api import detach_component, join_candidates
from skysift.runs.exports.choice import choose
from skysift.runs.exports.outlines import iter_outlines
from skysift.runs.folder import open_run
from skysift.runs.labels import LabelBook
from skysift.simulate.sky import simulate_sky

#: The x, y and peak signal-to-noise ratio of Gaussians of `SIGMA_PIX`: a close triple, and a distant double.
TRIPLE, DOUBLE = [(100, 150, 90), (114, 150, 70), (128, 150, 50)], [(250, 143, 40), (250, 157, 30)]
SIGMA_PIX = 3.5


@pytest.fixture(scope="module")
def scanned_directory(tmp_path_factory, run_cli):
    directory, hdu = tmp_path_factory.mktemp("decisions"), simulate_sky((400, 400), seed=3).hdu()
    (y, x), noise = np.indices((400, 400)), hdu.data.std()
    for x0, y0, snr in TRIPLE + DOUBLE:
        hdu.data += snr * noise * np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / (2 * SIGMA_PIX**2))
    hdu.writeto(directory / "sky.fits")
    run_cli("scan", directory / "sky.fits", "-o", directory / "run", "--workers", 1)
    return directory / "run"


@pytest.fixture
def run_directory(scanned_directory, tmp_path):
    return shutil.copytree(scanned_directory, tmp_path / "run")


@pytest.fixture
def names(run):
    return [
        run.table["name"][np.hypot(run.table["x"] - x, run.table["y"] - 150).argmin()] for x in (114, 250)
    ]


def get_row(table, name):
    return table[table["name"].tolist().index(name)]


def test_a_joined_pair_is_exported_once_and_measured_as_one(run, names):
    triple, double = (get_row(run.table, name) for name in names)
    join_candidates(run, names[1], names[0])
    LabelBook(run).update(names[1], label="interesting", note="far lobe")
    table = choose(run)
    (joined,) = table[np.isin(table["name"], names)]
    assert len(table) == len(run.table) - 1
    assert (joined["label"], joined["note"], joined["component_count"]) == ("interesting", "far lobe", 5)
    assert joined["flux"] == pytest.approx(triple["flux"] + double["flux"], rel=0.03)
    assert joined["flux_error"] > triple["flux_error"]
    assert (joined["x_min"], joined["x_max"]) == (triple["x_min"], double["x_max"])
    assert 150 < joined["size"] < 175
    assert joined["position_angle"] == pytest.approx(90, abs=5)
    assert triple["x"] + 20 < joined["x"] < double["x"] - 20
    assert len(skysift.get_components(joined)) == 5
    ((outline, _),) = iter_outlines(run, table[[joined.index]])
    assert outline.mask.sum() == sum(skysift.get_outline(row).mask.sum() for row in (triple, double))
    LabelBook(run).update(names[1], joined="")
    assert choose(run)["flux"].tolist() == run.table["flux"].tolist()


def test_a_detached_component_leaves_the_measurements(run, names):
    before = get_row(run.table, names[0])
    detach_component(run, names[0], 100, 150)
    after = get_row(choose(run), names[0])
    assert after["flux"] / before["flux"] == pytest.approx(120 / 210, rel=0.04)
    assert after["peak"] / before["peak"] == pytest.approx(70 / 90, rel=0.05)
    assert after["size"] == pytest.approx(before["size"] - 14, abs=5)
    assert after["x_min"] == pytest.approx(107, abs=2)
    assert skysift.get_components(after)["is_member"].tolist() == [True, True, False]
    detach_component(run, names[0], 114, 150)
    detach_component(run, names[0], 128, 150)
    assert get_row(choose(run), names[0])["decision"] == "not applied: every component is detached"


def test_different_decisions_are_reported_and_equal_ones_applied(run, names, tmp_path):
    join_candidates(run, *names, author="alice")
    join_candidates(run, *names[::-1], author="bob")
    assert len(choose(run)) == len(run.table) - 1
    detach_component(run, names[0], 100, 150, author="bob")
    result = CliRunner().invoke(main, ["export", str(run.path), "-o", str(tmp_path / "all.csv")])
    assert "not applied: authors disagree (alice: joined" in result.stderr
    assert Table.read(tmp_path / "all.csv")["flux"].tolist() == run.table["flux"].tolist()
    assert set(choose(run, disputed=True)["name"]) == set(names)


def test_decisions_survive_a_search_of_other_pixels(run, names, run_cli, tmp_path):
    join_candidates(run, *names)
    detach_component(run, names[0], 128, 150)
    expected = choose(run)[0]
    pixels, header = fits.getdata(run.table["file"][0], header=True)
    header["CRPIX1"] -= 31
    fits.writeto(tmp_path / "cropped.fits", pixels[..., 31:], header)
    run_cli("scan", tmp_path / "cropped.fits", "-o", run.path, "--overwrite", "--workers", 1)
    actual = choose(open_run(run.path))[0]
    assert actual["component_count"] == expected["component_count"] == 4
    assert actual["x"] == pytest.approx(expected["x"] - 31, abs=1)


def test_invalid_decisions_are_refused_or_reported(run, names):
    with pytest.raises(skysift.SkysiftError, match="one object already"):
        join_candidates(run, names[0], names[0])
    with pytest.raises(skysift.SkysiftError, match="no component at"):
        detach_component(run, names[0], 250, 143)
    with pytest.raises(skysift.SkysiftError, match="must be positions"):
        LabelBook(run).update(names[0], joined=names[1])
    LabelBook(run).update(names[0], joined="10 10 px")
    assert "matches no component" in get_row(choose(run), names[0])["decision"]


def test_the_page_joins_detaches_and_undoes(page, run):
    page.keyboard.press("Enter")
    page.locator("#decisions summary").click()
    status = page.locator("#decision-status")
    page.get_by_role("button", name="Join A").click()
    expect(status).to_contain_text("5 components")
    page.get_by_role("button", name="Detach 2").click()
    expect(status).to_contain_text("4 components")
    assert choose(run)["component_count"][0] == 4
    page.keyboard.press("u")
    expect(status).to_contain_text("5 components")
    page.get_by_role("button", name="Joined A").click()
    expect(status).to_be_empty()
    assert not LabelBook(run).get_annotations()
