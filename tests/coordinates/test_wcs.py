import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from numpy.testing import assert_allclose, assert_array_equal

from skysift.coordinates.beam import Beam
from skysift.coordinates.spherical import (
    compute_separation_deg,
    format_iau_names,
    from_vectors,
    match_nearest,
    to_unit_vectors,
)
from skysift.coordinates.wcs import CelestialWcs
from skysift.io.images.reader import open_image
from skysift.io.images.writer import make_image_hdu
from tests.io.fits_builders import make_header, make_noise, set_card, write_fits

X, Y = np.array([0, 49, 20, 3.5]), np.array([0, 39, 10, 30.25])
STEP, COS, SIN = 2 / 3600, np.cos(0.4), np.sin(0.4)
NO_CDELT = {"CDELT1": None, "CDELT2": None}
GALACTIC = {"CTYPE1": "GLON-SIN", "CTYPE2": "GLAT-SIN"}
SIP = {
    "CTYPE1": "RA---TAN-SIP",
    "CTYPE2": "DEC--TAN-SIP",
    "A_ORDER": 2,
    "B_ORDER": 2,
    "A_2_0": 1e-4,
    "B_1_1": 2e-4,
}
CD = {"CD1_1": -STEP * COS, "CD1_2": STEP * SIN, "CD2_1": STEP * SIN, "CD2_2": STEP * COS}
TAN, TPV = ({"CTYPE1": f"RA---{code}", "CTYPE2": f"DEC--{code}"} for code in ("TAN", "TPV"))
PV_TERMS = {"PV1_1": 1.0, "PV2_1": 1.0, "PV1_4": 0.05, "PV2_5": -0.04, "PV1_7": 0.5}
HEADERS = {
    "TPV": (NO_CDELT | CD | TPV | PV_TERMS, "icrs"),
    "TPV with CDELT": (TPV | {"PV1_1": 1.0, "PV2_1": 1.0, "PV1_4": 1e-5, "PV2_7": 1e-7}, "icrs"),
    "TAN with PV": (NO_CDELT | CD | TAN | PV_TERMS, "icrs"),
    "SIP with PV": (NO_CDELT | CD | SIP | PV_TERMS, "icrs"),
    "TPV with SIP": (NO_CDELT | CD | SIP | TPV | PV_TERMS, "icrs"),
    "SIP with CD": (NO_CDELT | CD | SIP, "icrs"),
    "LONPOLE": ({"LONPOLE": 120.0}, "icrs"),
    "plain": ({}, "icrs"),
    "CD": (
        NO_CDELT | {"CD1_1": -STEP * COS, "CD1_2": STEP * SIN, "CD2_1": STEP * SIN, "CD2_2": STEP * COS},
        "icrs",
    ),
    "PC": ({"PC1_1": COS, "PC1_2": -SIN, "PC2_1": SIN, "PC2_2": COS}, "icrs"),
    "old PC": ({"PC001001": COS, "PC001002": -SIN, "PC002001": SIN, "PC002002": COS}, "icrs"),
    "CASA PC": ({"PC01_01": COS, "PC01_02": -SIN, "PC02_01": SIN, "PC02_02": COS}, "icrs"),
    "CROTA": ({"CROTA2": 25.0}, "icrs"),
    "NCP": ({"CTYPE1": "RA---NCP", "CTYPE2": "DEC--NCP"}, "icrs"),
    "GLS": ({"CTYPE1": "RA---GLS", "CTYPE2": "DEC--GLS", "CRVAL2": 0.0}, "icrs"),
    "ZEA": ({"CTYPE1": "RA---ZEA", "CTYPE2": "DEC--ZEA"}, "icrs"),
    "SIP": (SIP, "icrs"),
    "Dec first": ({"CTYPE1": "DEC--SIN", "CTYPE2": "RA---SIN", "CRVAL1": 30.0, "CRVAL2": 150.0}, "icrs"),
    "upper-case units": ({"CUNIT1": "DEG", "CUNIT2": "DEGREES"}, "icrs"),
    "arcsec": ({"CUNIT1": "ARCSEC", "CUNIT2": "arcsec", "CDELT1": -2.0, "CDELT2": 2.0}, "icrs"),
    "EPOCH 2000": ({"RADESYS": None, "EPOCH": 2000.0}, "fk5"),
    "EPOCH 1950": ({"RADESYS": None, "EPOCH": 1950.0, "DATE-OBS": "07/10/86"}, "fk4"),
    "Galactic": (GALACTIC | {"RADESYS": None}, "galactic"),
    "Galactic with RADESYS": (GALACTIC | {"EQUINOX": 2000.0}, "galactic"),
    "ecliptic": ({"CTYPE1": "ELON-TAN", "CTYPE2": "ELAT-TAN"}, "barycentricmeanecliptic"),
    "south pole": ({"CRVAL2": -90.0}, "icrs"),
    "north pole": ({"CRVAL2": 90.0}, "icrs"),
    "across RA 0": ({"CRVAL1": 0.0}, "icrs"),
}


@pytest.mark.parametrize("case", HEADERS)
def test_positions_agree_with_astropy(tmp_path, case):
    cards, frame = HEADERS[case]
    sky = pickle.loads(pickle.dumps(open_image(write_fits(tmp_path / "a.fits", **cards)).sky))
    with warnings.catch_warnings(action="ignore"):
        wcs = WCS(
            make_header(**{key: value.lower() if "CUNIT" in key else value for key, value in cards.items()})
        )
    world = wcs.all_pix2world(X, Y, 0)
    expected = SkyCoord(world[wcs.wcs.lng], world[wcs.wcs.lat], unit="deg", frame=frame).icrs
    ra, dec = sky.to_icrs(X, Y)
    assert compute_separation_deg(ra, dec, expected.ra.deg, expected.dec.deg).max() * 3600 < 1e-4
    assert ((ra >= 0) & (ra < 360)).all()
    assert_allclose(sky.to_pixel(ra, dec), (X, Y), atol=1e-4)
    assert sky.pixel_arcsec == pytest.approx(2, rel=1e-3 if sky.projection == "TPV" else 1e-6)


@pytest.mark.parametrize("case", HEADERS)
def test_a_shifted_and_binned_grid_keeps_its_positions(tmp_path, case):
    sky = CelestialWcs.from_header(make_header(**HEADERS[case][0]))
    hdu = make_image_hdu(make_noise(), sky, x0=-3, y0=1.5, step=4, beam=Beam(8, 6, 30), unit="µJy/beam")
    hdu.writeto(path := tmp_path / "a.fits")
    expected, written = sky.to_icrs(4 * X - 3, 4 * Y + 1.5), open_image(path)
    assert compute_separation_deg(*written.sky.to_icrs(X, Y), *expected).max() * 3600 < 1e-4
    assert (written.beam.describe(), written.unit) == ("8″ × 6″ at 30.0°", "uJy/beam")
    if case != "ecliptic":  # Astropy takes those axes for equatorial ones
        by_astropy = WCS(fits.getheader(path)).pixel_to_world(X, Y).icrs
        assert compute_separation_deg(by_astropy.ra.deg, by_astropy.dec.deg, *expected).max() * 3600 < 0.01


@pytest.mark.parametrize(
    ("cards", "frame"),
    [
        ({"EQUINOX": "J2000"}, "FK5 J2000"),
        ({"EQUINOX": "B1950"}, "FK4 B1950"),
        ({"EQUINOX": 2000.0, "EPOCH": 1950.0}, "FK5 J2000"),
        ({"RADECSYS": "fk4"}, "FK4 B1950"),
        ({"EQUINOX": 0.0}, "ICRS"),
        ({"EQUINOX": 0.0, "EPOCH": 1950.0}, "FK4 B1950"),
        ({"EQUINOX": "J1975"}, "FK5 J1975"),
        ({"EQUINOX": 1750.0}, "FK4 B1750"),
        ({"RADESYS": "B1950"}, "FK4 B1950"),
        ({"RADESYS": "FK5 J2000"}, "FK5 J2000"),
        ({"RADESYS": "ICRF"}, "ICRS"),
        (GALACTIC | {"RADESYS": "GALACTIC"}, "Galactic"),
        ({"RADESYS": "ICRS", "EQUINOX": 2000.0}, "ICRS"),
    ],
)
def test_frames(cards, frame):
    assert str(CelestialWcs.from_header(make_header(**{"RADESYS": None} | cards)).frame) == frame


@pytest.mark.parametrize("code", ["SIN", "TAN", "NCP"])
def test_the_far_side_and_missing_positions_have_no_pixel(code):
    sky = CelestialWcs.from_header(make_header(CTYPE1=f"RA---{code}", CTYPE2=f"DEC--{code}"))
    x, y = sky.to_pixel([330, np.nan, 150, 150], [-30, np.nan, -30 if code == "NCP" else -70, 30])
    assert_allclose([x, y], [[np.nan] * 3 + [20], [np.nan] * 3 + [10]])
    assert np.isnan(sky.to_icrs(np.nan, 3)).all()
    assert sky.to_pixel([], [])[0].shape == (0,)


def test_a_reference_pixel_over_180_degrees_from_the_image():
    cards = {
        "CTYPE1": "GLON-CAR",
        "CTYPE2": "GLAT-CAR",
        "CRVAL1": 0.0,
        "CRVAL2": 0.0,
        "CRPIX1": 1 + 330 / STEP,
    }
    sky = open_image(fits.PrimaryHDU(make_noise(), make_header(**cards))).sky
    expected = SkyCoord(330, 0, unit="deg", frame="galactic").icrs
    for same in (sky, pickle.loads(pickle.dumps(sky)), CelestialWcs.from_header(sky.to_header())):
        assert_allclose(same.to_pixel(expected.ra.deg, expected.dec.deg), (0, 10), atol=1e-4)


def test_the_pixel_scale_of_a_wide_projection_is_taken_at_the_image():
    cards = {"CTYPE1": "RA---CAR", "CTYPE2": "DEC--CAR", "CRVAL2": 0.0, "CRPIX2": 20.5 - 60 / STEP}
    sky = open_image(fits.PrimaryHDU(make_noise(), make_header(**cards))).sky
    assert_allclose(sky.matrix, [[-1, 0], [0, 2]], atol=1e-6)
    assert_allclose(Beam(6, 6).to_pixels(sky)[:2], (6, 3))


@pytest.mark.parametrize(
    "cards", [{"CTYPE1": None, "CTYPE2": None}, {"CTYPE1": "Jy/beam"}, {"CTYPE2": "FREQ"}], ids=str
)
def test_no_celestial_wcs(tmp_path, cards):
    image = open_image(write_fits(tmp_path / "a.fits", BMAJ=0.001, **cards))
    assert (image.sky, image.beam, image.notes) == (None, None, ())
    assert_array_equal(image.read(), make_noise())


@pytest.mark.parametrize(
    ("keyword", "value"),
    [("CDELT1", "0.0"), ("CRVAL1", "NaN"), ("CRPIX2", "1.2.3"), ("CTYPE1", "'RA---XYZ'"), ("CRVAL2", "95.0")],
)
def test_an_invalid_wcs_is_reported_and_not_used(tmp_path, keyword, value):
    image = open_image(set_card(write_fits(tmp_path / "a.fits"), keyword, value))
    assert image.sky is None
    assert "the WCS is unusable" in image.notes[0]


@pytest.mark.parametrize(
    ("cards", "name"),
    [
        ({"RADESYS": "FK6"}, "RADESYS = 'FK6'"),
        ({"RADESYS": "GAPPT"}, "GAPPT"),
        ({"RADESYS": "FK5", "EQUINOX": "of date"}, "equinox 'of date'"),
        ({"RADESYS": None, "EQUINOX": 50.0}, "equinox '50.0'"),
        ({"CTYPE1": "HLON-SIN", "CTYPE2": "HLAT-SIN"}, "HLON"),
        ({"CUNIT1": "furlong"}, "CUNIT1"),
        ({"CPDIS1": "LOOKUP"}, "CPDIS1"),
    ],
    ids=str,
)
def test_unsupported_declarations_are_named(tmp_path, cards, name):
    image = open_image(write_fits(tmp_path / "a.fits", **cards))
    assert image.sky is None
    assert name in image.notes[0]


@pytest.mark.parametrize("code", ["SIN", "TAN", "ZEA"])
@pytest.mark.parametrize("shape", [{}, {"NAXIS1": 41, "NAXIS2": 21}])
def test_lonpole_rotates_the_beam(code, shape):
    header = make_header(CTYPE1=f"RA---{code}", CTYPE2=f"DEC--{code}", LONPOLE=120.0, **shape)
    assert Beam(8, 4, 20).to_pixels(CelestialWcs.from_header(header)) == pytest.approx((4, 2, 170), abs=1e-4)


@pytest.mark.parametrize("case", HEADERS)
def test_jacobian_agrees_with_astropy_offsets(case):
    sky = CelestialWcs.from_header(make_header(**HEADERS[case][0]))
    x, y = X + 100, Y + 50
    origins = SkyCoord(*sky.to_icrs(x, y), unit="deg")
    jacobian = sky.compute_jacobian(x, y, icrs=True)
    for axis, (dx, dy) in enumerate([(0.01, 0), (0, 0.01)]):
        offsets = SkyCoord(*sky.to_icrs(x + dx, y + dy), unit="deg")
        length, angle = origins.separation(offsets).arcsec * 100, origins.position_angle(offsets).rad
        assert_allclose(jacobian[:, :, axis].T, length * [np.sin(angle), np.cos(angle)], atol=1e-4)


def test_local_beam_and_domain_of_an_all_sky_image():
    pixel_deg = np.degrees(1) / 100  # The horizon is 100 pixels from the reference pixel.
    sky = CelestialWcs.from_header(make_header(CRVAL2=0.0, CDELT1=-pixel_deg, CDELT2=pixel_deg))
    beam, x, y = (
        Beam(4 * 3600 * pixel_deg, 4 * 3600 * pixel_deg),
        np.array([[20, 100, 130]]),
        np.full((2, 1), 10),
    )
    assert sky.is_on_sky(x, y).tolist() == [[True, True, False]] * 2
    assert sky.compute_jacobian(x, y).shape == (2, 3, 2, 2)
    major, minor, angle_deg = beam.to_local_pixels(sky, x, y)
    assert_allclose([major[0], minor[0]], [[4, 4, np.nan], [4, 4 * 0.6, np.nan]], rtol=1e-3)
    assert angle_deg[0, 1] == pytest.approx(90)
    assert_allclose(Beam(4, 3, 30, "px").to_local_pixels(None, [1, 2], 0), [[4, 4], [3, 3], [120, 120]])


def test_a_cylindrical_projection_ends_at_the_pole():
    cards = {"CTYPE1": "RA---CAR", "CTYPE2": "DEC--CAR", "CRVAL2": 0.0, "CDELT1": -1.0, "CDELT2": 1.0}
    sky = open_image(fits.PrimaryHDU(make_noise(), make_header(**cards))).sky
    assert sky.is_on_sky(20, [95, 105]).tolist() == [True, False]
    assert np.isnan(sky.compute_jacobian(20, [95, 105])[:, 0, 0]).tolist() == [False, True]


def test_wcs_is_thread_safe():
    sky, x = CelestialWcs.from_header(make_header(**SIP)), np.arange(2000.0) / 40
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: sky.to_icrs(x, x), range(40)))
    assert_array_equal(results, [sky.to_icrs(x, x)] * 40)


def test_averaging_and_matching_across_ra_0_and_the_pole():
    assert_allclose(from_vectors(to_unit_vectors([359, 3], [0, 0]).sum(axis=0)), (1, 0), atol=1e-9)
    index, angle = match_nearest(
        [359.99, 10, np.nan], [0, 89.99, 0], [np.nan, 190, 0.01, 359.9], [0, 89.99, 0, 0]
    )
    assert index.tolist() == [2, 1, -1]
    assert_allclose(angle, [0.02, 0.02, np.inf])
    assert match_nearest([1], [2], [], [])[0].tolist() == [-1]


def test_j_names_truncate():
    names = format_iau_names([359.9999999, 15.0, 187.27791], [-0.0001, 89.99999, 2.05239])
    assert names == ["J235959.9-000000", "J010000.0+895959", "J122906.6+020308"]
