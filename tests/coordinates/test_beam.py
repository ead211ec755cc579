from dataclasses import astuple

import numpy as np
import pytest
import radio_beam
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skysift.coordinates.beam import Beam, parse_beam
from skysift.coordinates.wcs import CelestialWcs
from skysift.errors import SkysiftError
from skysift.io.images.reader import open_image
from tests.io.fits_builders import BEAM, gzip_file, make_header, make_noise, write_fits


@pytest.mark.parametrize(
    ("given_as", "expected"),
    [
        ("5.4", (5.4, 5.4, 0, "arcsec")),
        (" 6.4, 5.4 , -20 ", (6.4, 5.4, -20, "arcsec")),
        ("6.4 5.4 20deg", (6.4, 5.4, 20, "arcsec")),
        ('6.4"x5.4"', (6.4, 5.4, 0, "arcsec")),
        ("1.5 x 1 Arcmin", (90, 60, 0, "arcsec")),
        ("1e-3deg", (3.6, 3.6, 0, "arcsec")),
        ("3px", (3, 3, 0, "px")),
        ("4,3,30 PIXELS", (4, 3, 30, "px")),
        ("4px,3px,30", (4, 3, 30, "px")),
        (np.float32(2.5), (2.5, 2.5, 0, "arcsec")),
        ((6, 5, 10), (6, 5, 10, "arcsec")),
        (0.75 * u.arcmin, (45, 45, 0, "arcsec")),
        ([6, 5] * u.mas, (0.006, 0.005, 0, "arcsec")),
        (3 * u.pix, (3, 3, 0, "px")),
        ((1 * u.arcmin, 30 * u.arcsec, np.pi / 2 * u.rad), (60, 30, 90, "arcsec")),
        (radio_beam.Beam(6 * u.arcsec, 5 * u.arcsec, 10 * u.deg), (6, 5, 10, "arcsec")),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_forms(given_as, expected):
    assert astuple(parse_beam(given_as)) == pytest.approx(expected)


@pytest.mark.parametrize(
    "bad",
    ["", "wide", "0", "-3", "nan", "1e999", "3,4", "3px,2arcsec", "4,3,2,1", "4,,3", None, True, 3 * u.m],
    ids=repr,
)
def test_invalid_beams_are_rejected(bad):
    with pytest.raises(SkysiftError, match="beam"):
        parse_beam(bad)


PIECES = st.sampled_from([*"0123456789.,-+e x'\"°", "px", "deg", "arcmin", "1e308", "inf", "٣", "\n", "5.4"])


@settings(max_examples=400)
@given(
    st.text(max_size=12)
    | st.lists(PIECES, max_size=9).map("".join)
    | st.floats()
    | st.tuples(st.floats(), st.floats())
)
def test_any_input_gives_a_beam_or_one_line(anything):
    try:
        beam = parse_beam(anything)
    except SkysiftError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017
    else:
        assert parse_beam(str(beam)) == beam
        assert np.isfinite(beam.to_pixels(CelestialWcs.from_header(make_header()))).all()


@pytest.mark.parametrize(
    "cards", [{}, {"CROTA2": 25.0}, {"CDELT1": 2 / 3600}, {"CDELT2": 5 / 3600, "CROTA2": -70.0}]
)
def test_the_ends_of_the_axes_on_the_sky_lie_on_the_ellipse_in_pixels(cards):
    sky, beam = CelestialWcs.from_header(make_header(**cards)), Beam(20, 8, 35)
    major, minor, angle = beam.to_pixels(sky)
    ends = SkyCoord(150, 30, unit="deg").directional_offset_by([35, 125] * u.deg, [20, 8] * u.arcsec)
    x, y = sky.to_pixel(ends.ra.deg, ends.dec.deg)
    along = (x - 20 + 1j * (y - 10)) * np.exp(-1j * np.radians(angle))
    assert_allclose(np.hypot(along.real / major, along.imag / minor), 1, atol=1e-5)
    assert astuple(Beam.from_pixels(major, minor, angle, sky)) == pytest.approx(astuple(beam))


def test_a_beam_must_be_in_pixels_without_a_wcs():
    assert parse_beam("4,3,30px").to_pixels(None) == (4, 3, 120)
    assert Beam.from_pixels(4, 3, 120, None) == parse_beam("4,3,30px")
    with pytest.raises(SkysiftError, match='`beam="3px"`'):
        Beam(5, 5).to_pixels(None)


AIPS = "AIPS   CLEAN BMAJ=  2.5000E-03 BMIN=  1.2500E-03 BPA= -80.25"


@pytest.mark.parametrize(
    ("cards", "history", "expected", "source"),
    [
        (BEAM, [AIPS], (8, 6, 30), "BMAJ card"),
        ({"BMAJ": 0.0025}, [], (9, 9, 0), "BMAJ card"),
        ({"BMAJ": 0.00125, "BMIN": 0.0025, "BPA": -10.0}, [], (9, 4.5, 80), "BMAJ card"),
        ({"BMAJ": "0.0025", "BMIN": "0.00125"}, [], (9, 4.5, 0), "BMAJ card"),
        ({"CLEANBMJ": 0.0025, "CLEANBMN": 0.00125, "CLEANBPA": 5.0}, [], (9, 4.5, 5), "CLEANBMJ card"),
        (
            {},
            [AIPS.replace("2.5", "7.5"), AIPS, "CONVL BMAJ= 45.0 BMIN= 45.0"],
            (9, 4.5, -80.25),
            "AIPS HISTORY",
        ),
        ({"BMAJ": 0.0}, [AIPS.replace("= -", "=-1")], (9, 4.5, -180.25), "AIPS HISTORY"),
        ({}, ["> restoration: 1.34 by 0.83 (arcsec) at pa 82.8 (deg)"], (1.34, 0.83, 82.8), "CASA HISTORY"),
        ({"BMAJ": -1.0}, ["AIPS   CLEAN BMAJ= broken", "restoration: soon"], None, "none in the header"),
    ],
)
def test_beams_in_headers(tmp_path, cards, history, expected, source):
    hdu = fits.PrimaryHDU(make_noise(), make_header(**cards))
    hdu.header.extend(("HISTORY", line) for line in history)
    hdu.writeto(tmp_path / "a.fits")
    image = open_image(tmp_path / "a.fits")
    assert image.beam_source == source
    assert (image.beam and astuple(image.beam)[:3]) == (expected and pytest.approx(expected))


def test_units_declared_in_card_comments():
    hdu = fits.PrimaryHDU(make_noise(), make_header())
    hdu.header["BMAJ"] = (5.4, "[arcsec] Beam")
    assert open_image(hdu).beam == Beam(5.4, 5.4)
    hdu.header.update(BMAJ=(2, "[arcmin]"), BMIN=(500, "[mas]"), BPA=(np.pi / 4, "[rad]"))
    assert astuple(open_image(hdu).beam) == pytest.approx((120, 0.5, 45, "arcsec"))


@pytest.mark.parametrize(("unit", "arcsec"), [("arcsec", 1), ("deg", 3600), ("DEGREES", 3600)])
def test_a_casa_beam_table_in_its_own_units(tmp_path, unit, arcsec):
    channel, polarisation = np.array([0, 1, 2] * 2), np.repeat([0, 1], 3)
    major = (10 + channel + 5 * polarisation) / arcsec * (channel > 0)
    columns = [("BMAJ", "E", unit, major), ("BMIN", "E", unit, major / 2), ("BPA", "E", "deg", channel * 10)]
    columns += [("CHAN", "J", None, channel), ("POL", "J", None, polarisation)]
    table = fits.BinTableHDU.from_columns([fits.Column(*c[:3], array=c[3]) for c in columns], name="BEAMS")
    cube = fits.PrimaryHDU(
        make_noise((2, 3, 40, 50)), make_header(CTYPE3="FREQ", CTYPE4="STOKES", CASAMBM=True)
    )
    hdus = fits.HDUList([cube, table])
    hdus.writeto(path := tmp_path / "a.fits")
    for source in (path, gzip_file(path), hdus):
        image = open_image(source, plane=2)
        assert (image.beam.describe(), image.beam_source) == ("12″ × 6″ at 20.0°", "beam table")
        assert open_image(source, plane="1,1").beam.major == pytest.approx(16)
        assert open_image(source, plane=0).beam is None


def test_a_damaged_later_hdu_is_ignored(tmp_path):
    path = write_fits(tmp_path / "a.fits", HISTORY=AIPS)
    path.write_bytes(path.read_bytes() + b"XTENSION= 'BINTABLE'")
    assert open_image(path).beam.major == pytest.approx(9)
