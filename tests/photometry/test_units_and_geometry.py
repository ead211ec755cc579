"""One bar of known flux, length and angle, under different units and coordinate systems."""

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.wcs import WCS

import skysift
from skysift.search.pipeline import run_search
from skysift.search.records.metadata import SearchMode
from skysift.simulate.gaussians import add_gaussians, make_gaussians
from skysift.simulate.sky import simulate_sky
from tests.cli.commands import run_command as run_command

FLUX_JY, PIXEL_ARCSEC, SIDE = 0.15, 1.8, 161
ENDS = np.array([62 + 70j, 98 + 90j])
BEAM_AREA_PIX = np.pi / (4 * np.log(2)) * 3**2
JY_PER_SR = (1 / BEAM_AREA_PIX / (PIXEL_ARCSEC * units.arcsec) ** 2).to_value(units.sr**-1)
#: The brightness temperature of 1 Jy/beam, from the usual formula in GHz and arcseconds.
KELVIN = 1.222e6 / (1.4**2 * 5.4**2)


def make_hdu(scale=1.0, *, removed=(), **cards):
    sky = simulate_sky((SIDE, SIDE), seed=8)
    add_gaussians(sky.pixels, make_gaussians(np.linspace(*ENDS, 60), 0, FLUX_JY / 60), 3.0)
    sky.header.update(cards)
    for keyword in removed:
        del sky.header[keyword]
    return fits.PrimaryHDU(sky.pixels * np.float32(scale), sky.header)


@pytest.fixture(scope="module")
def reference():
    return skysift.score(make_hdu())[0]


@pytest.mark.parametrize(
    ("unit", "scale"),
    [
        ("JY/BEAM", 1),
        ("mJy/beam", 1e3),
        ("uJy beam-1", 1e6),
        ("Jy/pixel", 1 / BEAM_AREA_PIX),
        ("MJy/sr", JY_PER_SR / 1e6),
        ("mJy/arcsec2", 1e3 / BEAM_AREA_PIX / PIXEL_ARCSEC**2),
        ("K", KELVIN),
        ("mK", 1e3 * KELVIN),
    ],
)
def test_flux_is_in_janskys_for_every_unit(reference, unit, scale):
    (row,) = table = skysift.score(make_hdu(scale, BUNIT=unit))
    assert table["flux"].unit == units.Jy
    assert row["flux"] == pytest.approx(FLUX_JY, rel=0.03)
    for name, factor in {"flux": 1, "flux_error": 1, "size": 1, "peak": scale, "rms": scale}.items():
        assert row[name] == pytest.approx(reference[name] * factor, rel=1e-3), name


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"removed": ["BUNIT"]}, "BUNIT"),
        ({"BUNIT": "counts"}, "'counts'"),
        ({"BUNIT": "Jy/beam.km/s"}, "km/s"),
        ({"BUNIT": "K", "removed": ["RESTFREQ"]}, "frequency"),
        ({"BUNIT": "MJy/sr", "removed": ["CTYPE1", "CTYPE2"]}, "WCS"),
    ],
)
def test_a_unit_without_a_flux_scale_gives_nan_and_the_reason(options, cause):
    result = run_search(SearchMode.CUTOUTS, [make_hdu(**options)])
    (row,) = result.table
    assert np.isnan([row["flux"], row["flux_error"], *result.objects.components["flux"]]).all()
    assert row["peak"] > 0
    assert row["size"] > 0
    assert cause in result.images[0].no_flux_reason


def test_a_run_may_mix_units(tmp_path):
    for name, unit, scale in (("a", "Jy/beam", 1), ("b", "mJy/beam", 1e3), ("c", "counts", 5)):
        make_hdu(scale, BUNIT=unit).writeto(tmp_path / f"{name}.fits")
    files = sorted(tmp_path.glob("*.fits"))
    table = skysift.score(files)
    table.sort("file")
    np.testing.assert_allclose(table["flux"], [FLUX_JY, FLUX_JY, np.nan], rtol=0.03)
    assert table["peak"].unit is None
    assert skysift.score(files[1])["peak"].unit == units.mJy / units.beam
    summary = run_command("score", *files, "-o", tmp_path / "run")
    assert "c.fits: no fluxes, since its unit 'counts'" in summary
    assert "differ in unit" in summary


def test_the_users_beam_defines_the_unit(reference):
    assert skysift.score(make_hdu(), beam=6.0)["flux"][0] == pytest.approx(reference["flux"] * 0.81, rel=0.02)


@pytest.mark.parametrize(("header_beam_pix", "unit_beam_pix"), [(1.6, 1.6), (0.1, 3), (2000, 3)])
def test_a_contradicted_beam_defines_the_unit_unless_it_is_a_placeholder(header_beam_pix, unit_beam_pix):
    width_deg = header_beam_pix * PIXEL_ARCSEC / 3600
    hdu = make_hdu(BMAJ=width_deg, BMIN=width_deg)
    add_gaussians(
        hdu.data, make_gaussians([20 + 20j, 20 + 140j, 140 + 20j, 140 + 140j, 80 + 20j], 0, 0.02), 3.0
    )
    result = run_search(SearchMode.CUTOUTS, [hdu])
    assert result.images[0].beam_source == "measured"
    assert result.table["flux"][0] == pytest.approx(FLUX_JY * (3 / unit_beam_pix) ** 2, rel=0.06)


WIDE_FIELD = {"CTYPE1": "RA---CAR", "CTYPE2": "DEC--CAR", "CRVAL2": 0.0, "CDELT1": -0.02, "CDELT2": 0.02}


@pytest.mark.parametrize(
    "cards",
    [
        {},
        {"CDELT1": 5e-4},
        {"CROTA2": 37.0},
        {"CDELT2": 1e-3},
        {"CDELT1": -1e-3, "CROTA2": -70.0},
        {"CTYPE1": "GLON-SIN", "CTYPE2": "GLAT-SIN"},
        WIDE_FIELD | {"CRPIX2": -2900.0},
        {"CDELT1": -0.02, "CDELT2": 0.02, "CRPIX1": -1900.0},
    ],
    ids=["plain", "mirrored", "rotated", "tall", "wide-rotated", "galactic", "plate-carree", "off-axis"],
)
def test_size_angle_and_solid_angle_are_those_on_the_sky(cards):
    hdu = make_hdu(BUNIT="Jy/arcsec2", removed=["BMAJ", "BMIN"], **cards)
    (row,), wcs = skysift.score(hdu, beam="3px"), WCS(hdu.header, fix=False)
    first, second = wcs.pixel_to_world(ENDS.real, ENDS.imag).icrs
    assert row["size_arcsec"] == pytest.approx(first.separation(second).arcsec, rel=0.07)
    centre, beside, above = wcs.pixel_to_world([80, 81, 80], [80, 80, 81]).icrs
    assert abs((row["position_angle"] - centre.position_angle(second).deg + 90) % 180 - 90) < 4
    angle = centre.position_angle(beside) - centre.position_angle(above)
    pixel_area = centre.separation(beside).arcsec * centre.separation(above).arcsec * abs(np.sin(angle))
    assert row["flux"] == pytest.approx(FLUX_JY * BEAM_AREA_PIX * float(pixel_area), rel=0.03)
