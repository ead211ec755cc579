import shutil
import subprocess

import pytest
from astropy.io import fits
from astropy.nddata import NDData
from astropy.wcs import WCS

from skysift.io.images.reader import open_image
from skysift.io.images.writer import make_image_hdu
from tests.io.fits_builders import BEAM, make_header, make_noise, write_fits

FREQUENCY_AXIS = {"CTYPE3": "FREQ", "CRVAL3": 1.4e9, "CDELT3": 1e6, "CRPIX3": 1.0}


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        ({}, None),
        ({"RESTFRQ": 0.0}, None),
        ({"RESTFREQ": 1.4e9}, 1.4e9),
        ({"FREQ": 1.5e8, "RESTFRQ": 1.4e9}, 1.5e8),
        (FREQUENCY_AXIS | {"RESTFRQ": 1e9}, 1.402e9),
        ({"CTYPE3": "FREQ-LSR", "CUNIT3": "MHZ", "CRVAL3": 150.0, "CDELT3": 2.0, "CRPIX3": 2.0}, 1.52e8),
        ({"CTYPE3": "VRAD", "CUNIT3": "km/s", "CRVAL3": 2997.92458, "CRPIX3": 3.0, "RESTFRQ": 1e9}, 0.99e9),
        ({"CTYPE3": "WAVE", "CUNIT3": "cm", "CRVAL3": 29.9792458, "CRPIX3": 3.0}, 1e9),
        ({"CTYPE3": "SPECLNMF", "CRVAL3": 1.28e9, "NTERM": 3}, 1.28e9),
        ({"CTYPE3": "SPECLNMF", "CRVAL3": 1.28e9, "NTERM": 2, "FREQ0001": 9e8}, 9e8),
    ],
    ids=str,
)
def test_frequency_of_a_plane(tmp_path, cards, expected):
    image = open_image(write_fits(tmp_path / "a.fits", make_noise((3, 40, 50)), **cards), plane=2)
    assert image.frequency_hz == (expected and pytest.approx(expected, rel=1e-9))


def test_frequency_from_a_removed_axis_a_primary_header_or_metadata():
    primary = fits.PrimaryHDU(header=fits.Header([("FREQ", 1400.0, "[MHz]")]))
    for source in (
        fits.PrimaryHDU(make_noise(), make_header(**FREQUENCY_AXIS)),
        fits.HDUList([primary, fits.ImageHDU(make_noise(), make_header())]),
        NDData(make_noise(), wcs=WCS(make_header()), meta=primary.header),
    ):
        assert open_image(source).frequency_hz == pytest.approx(1.4e9)


def write_cutout(directory, **cards):
    parent = open_image(write_fits(directory / "parent.fits", make_noise()[None], **BEAM, **cards))
    hdu = make_image_hdu(
        parent.read(), parent.sky, beam=parent.beam, unit="Jy/beam", observation=parent.observation
    )
    hdu.writeto(path := directory / "cutout.fits")
    return path


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        ("2013-05-04T18:59:19.9", "2013-05-04T18:59:19.9"),
        ("07/10/86", "1986-10-07"),
        ("2013/05/04/18:59:19", "2013-05-04T18:59:19"),
        ("unknown", None),
    ],
)
def test_a_cutout_inherits_the_observation(tmp_path, date, expected):
    path = write_cutout(tmp_path, **FREQUENCY_AXIS, RESTFREQ=1.42e9, TELESCOP="VLA", **{"DATE-OBS": date})
    header = fits.getheader(path)
    assert (header["FREQ"], header["RESTFRQ"], header["TELESCOP"]) == (1.4e9, 1.42e9, "VLA")
    assert header.get("DATE-OBS") == expected
    assert open_image(path).frequency_hz == 1.4e9


CD_MATRIX = {"CDELT1": None, "CDELT2": None, "CD1_1": -8e-4, "CD1_2": 6e-4, "CD2_1": 6e-4, "CD2_2": 8e-4}


def test_cdelt_of_a_cutout_is_the_pixel_scale(tmp_path):
    header = fits.getheader(write_cutout(tmp_path, **CD_MATRIX))
    assert [header[key] for key in ("CDELT1", "CDELT2", "PC1_2")] == pytest.approx([-1e-3, 1e-3, -0.6])


@pytest.mark.skipif(not shutil.which("fitsverify"), reason="fitsverify is not installed")
@pytest.mark.parametrize(
    "cards",
    [
        CD_MATRIX,
        {"CTYPE1": "RA---NCP", "CTYPE2": "DEC--NCP", "DATE-OBS": "07/10/86", "TELESCOP": "WSRT"},
        {"CTYPE1": "GLON-CAR", "CTYPE2": "GLAT-CAR", "CRVAL2": 0.0},
        CD_MATRIX | {"CTYPE1": "RA---TPV", "CTYPE2": "DEC--TPV", "PV1_1": 1.0, "PV2_1": 1.0, "PV1_7": 1e-5},
    ],
)
def test_a_cutout_passes_fitsverify(tmp_path, cards):
    path = write_cutout(tmp_path, **FREQUENCY_AXIS, **cards)
    result = subprocess.run(["fitsverify", path], capture_output=True, text=True)
    assert "0 warning(s) and 0 error(s)" in result.stdout, result.stdout
