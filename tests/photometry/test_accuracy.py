"""Fluxes, errors, sizes and components against simulated truth."""

import numpy as np
import pytest
from astropy.io import fits
from scipy import ndimage
from scipy.spatial import KDTree

import skysift
from skysift.photometry.components import Membership
from skysift.search.pipeline import run_search
from skysift.search.records.metadata import SearchMode
from skysift.simulate.gaussians import add_gaussians, make_gaussians
from skysift.simulate.sky import simulate_sky
from skysift.simulate.standards import simulate_standards
from tests.photometry.recovery import measure_standards

NOISE = 1.5e-4
BEAM_AREA_PIX = np.pi / (4 * np.log(2)) * 3**2
COLUMNS = ("flux", "flux_error", "peak", "rms", "size", "component_count")


def make_sky(side, *, disc_snr=0.0, disc_radius_pix=30, points=()):
    """Return noise with a central disc and ``(x, y, snr)`` points, and the disc's flux."""
    sky = simulate_sky((side, side), seed=5)
    y, x = np.indices((side, side)) - (side - 1) / 2
    disc = ndimage.gaussian_filter(disc_snr * NOISE * (np.hypot(x, y) < disc_radius_pix), 3 / 2.355)
    sky.pixels[:] += disc
    for x, y, snr in points:
        add_gaussians(sky.pixels, make_gaussians([x + 1j * y], 0, snr * NOISE), 3.0)
    return sky, disc.sum() / BEAM_AREA_PIX


@pytest.mark.parametrize("beam_pix", [3.0, (4.6, 3.4, 30.0)])
def test_simulated_shapes_have_their_flux_size_and_angle(beam_pix):
    truth = measure_standards(6, seed=11, beam_pix=beam_pix, size_beams=(10, 20), peak_snr=(5, 30))
    truth = truth[truth["kind"] != "double"]  # Whether two lobes are one object is a test of association.
    assert truth["is_flux_accurate"].mean() > 0.85
    assert 0.5 < truth["is_flux_covered"].mean() < 0.9
    assert truth["is_size_accurate"].mean() > 0.8
    bars = truth[truth["kind"] == "bar"]
    assert np.median(abs((bars["measured_position_angle"] - bars["position_angle"] + 90) % 180 - 90)) < 3


def test_catalogue_points_have_their_flux_and_no_size():
    sky = simulate_sky((600, 600), seed=3, n_points=120, point_snr=(10, 1000))
    positions = np.c_[sky.truth["x"], sky.truth["y"]]
    points = sky.truth[KDTree(positions).query(positions, 2)[0][:, 1] > 25]
    table = skysift.score(sky.hdu(), catalog=points["ra", "dec", "peak_snr"])
    deviations = (table["flux"].value - table["peak_snr"] * NOISE) / table["flux_error"].value
    assert abs(np.median(deviations)) < 0.35
    assert 0.55 < np.mean(abs(deviations) < 1) < 0.85
    assert np.median(table["flux_error"]) < 1.3 * NOISE
    assert np.mean(table["size"] == 0) > 0.8
    assert np.isnan(table["position_angle"][table["size"] == 0]).all()


def test_unrelated_points_are_listed_apart_from_a_diffuse_object():
    points = [(133.0, 110.0, 150), (104.0, 131.0, 80)]
    sky, expected_flux = make_sky(241, disc_snr=3, points=points)
    result = run_search(SearchMode.CUTOUTS, [sky.hdu()])
    (row,), components = result.table, result.objects.get_components(1)
    assert row["flux"] == pytest.approx(expected_flux, rel=0.06)
    assert row["peak"] < 10 * NOISE
    members, unrelated = (components[components["membership"] == kind] for kind in reversed(Membership))
    assert members["flux"].sum() == pytest.approx(row["flux"])
    assert len(members) == row["component_count"]
    np.testing.assert_allclose(np.c_[unrelated["x"], unrelated["y"]], np.array(points)[:, :2], atol=0.3)
    np.testing.assert_allclose(unrelated["flux"], np.array(points)[:, 2] * NOISE, rtol=0.1)


def test_a_central_point_is_the_objects_core():
    sky, disc_flux = make_sky(241, disc_snr=3, points=[(120.0, 120.0, 100)])
    assert skysift.score(sky.hdu())["flux"][0] == pytest.approx(disc_flux + 100 * NOISE, rel=0.06)


def test_a_crop_without_sky_keeps_its_faintest_emission_in_the_flux():
    sky, _ = make_sky(61)
    add_gaussians(sky.pixels, make_gaussians([22 + 30j, 40 + 33j], 13, 40_000 * NOISE), 3.0)
    assert skysift.score(sky.hdu())["flux"][0] == pytest.approx(sky.pixels.sum() / BEAM_AREA_PIX, rel=0.05)


def test_a_close_double_has_two_components_and_their_separation_as_its_size():
    sky, _ = make_sky(101, points=[(50.0, 45.5, 200), (50.0, 54.5, 150)])
    result = run_search(SearchMode.CUTOUTS, [sky.hdu()])
    (row,), components = result.table, result.objects.components
    assert row["size"] == pytest.approx(9, abs=1.5)
    assert row["snr"] == pytest.approx(row["peak"] / row["rms"])
    np.testing.assert_allclose(components["y"], [45.5, 54.5], atol=0.3)
    np.testing.assert_allclose(components["flux"] / NOISE, [200, 150], rtol=0.05)


@pytest.mark.parametrize("measure", ["structure", "gzip"])
def test_every_way_in_gives_the_same_photometry(measure):
    sky, expected_flux = make_sky(201, disc_snr=12, disc_radius_pix=15)
    centre = {"ra": [sky.header["CRVAL1"]], "dec": [sky.header["CRVAL2"]]}
    scanned = skysift.scan(sky.hdu(), measure=measure)[0]
    assert scanned["flux"] == pytest.approx(expected_flux, rel=0.05)
    for options in ({}, {"catalog": centre}):
        (row,) = skysift.score(sky.hdu(), measure=measure, **options)
        assert [row[name] for name in COLUMNS] == pytest.approx([scanned[name] for name in COLUMNS])


def test_empty_sky_has_no_photometry():
    (row,) = skysift.score(make_sky(101)[0].hdu())
    assert row["component_count"] == 0
    assert np.isnan([row[name] for name in ("flux", "flux_error", "peak", "size", "position_angle")]).all()


@pytest.mark.parametrize("transform", [np.fliplr, np.flipud, np.transpose])
def test_photometry_does_not_depend_on_flips_tiles_or_workers(transform):
    sky = simulate_standards(3, seed=2, size_beams=(8, 20), peak_snr=(4, 30))
    expected = skysift.scan(sky.hdu(), workers=1)
    table = skysift.scan(fits.PrimaryHDU(transform(sky.pixels).copy(), sky.header), tile_size=128, workers=2)
    assert len(table) == len(expected) > 8
    for name in COLUMNS:
        np.testing.assert_allclose(table[name], expected[name], rtol=2e-3, err_msg=name)
