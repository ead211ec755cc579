import re

import numpy as np
import pytest
from astropy.io import fits
from click.testing import CliRunner

from skysift.cli.main import main
from skysift.simulate.sky import simulate_sky


def run_info(*arguments):
    result = CliRunner().invoke(main, ["info", *map(str, arguments)], catch_exceptions=False)
    return result, dict(re.findall(r"^  (\w+) +(.*)$", result.stdout, re.MULTILINE))


@pytest.fixture
def hdu():
    """Noise of 2e-4 with a beam of 4 pixels of 2″, and a quarter of it blank."""
    result = simulate_sky(
        (200, 300),
        seed=1,
        beam_pix=4.0,
        noise=2e-4,
        n_points=5,
        n_complex=0,
        pixel_arcsec=2.0,
        centre=(150, 30),
    ).hdu()
    result.data[:50] = 0
    return result


def test_an_image(tmp_path, hdu):
    fits.HDUList([hdu, fits.ImageHDU(hdu.data, name="RMS")]).writeto(tmp_path / "a.fits")
    result, fields = run_info(tmp_path / "a.fits")
    assert result.exit_code == 0
    assert fields["Image"].startswith("300 × 200 pixels")
    assert fields["Centre"] == "RA 150.00000°, Dec +30.00000° (ICRS)"
    assert fields["Pixel"] == "2″; the field is 0.167° × 0.111°"
    assert fields["Beam"] == "8″ (4.0 × 4.0 px), from the BMAJ card"
    assert float(fields["Noise"].split()[0]) == pytest.approx(2e-4, rel=0.15)
    assert fields["Blank"] == "25.0%"
    assert fields["Note"].startswith("HDUs 0, 1 (RMS) hold images")


@pytest.mark.parametrize(
    ("stated", "cause"), [(0.1, "360″ from the BMAJ card does not fit"), (0, "none in the header")]
)
def test_a_missing_or_wrong_beam_is_measured_unless_one_is_given(tmp_path, hdu, stated, cause):
    hdu.header.update(BMAJ=stated, BMIN=stated)
    hdu.writeto(tmp_path / "a.fits")
    beam = run_info(tmp_path / "a.fits")[1]["Beam"]
    assert f"measured from the pixels ({cause}" in beam
    assert float(beam.partition("″")[0]) == pytest.approx(8, rel=0.15)
    assert run_info(tmp_path / "a.fits", "--beam", "20")[1]["Beam"] == "20″ (10.0 × 10.0 px), from --beam"


def test_a_blank_image(tmp_path):
    fits.writeto(tmp_path / "a.fits", np.full((40, 40), np.nan))
    fields = run_info(tmp_path / "a.fits")[1]
    assert (fields["Blank"], fields["Frame"]) == ("100.0%", "none: positions will be in pixels")
    assert fields["Noise"].startswith("cannot be measured")


def test_a_catalogue(tmp_path):
    (tmp_path / "a.csv").write_text("Source_Name,a,b\nnone,,\nfirst\x1b[2J,359,0\nsecond,1,0\n")
    result, _ = run_info(tmp_path / "a.csv")
    assert result.exit_code == 1
    assert "--ra-column and --dec-column; the columns are Source_Name, a, b" in result.stderr
    fields = run_info(tmp_path / "a.csv", "--ra-column", "a", "--dec-column", "b")[1]
    assert fields["Rows"] == "3, 1 of them without a position"
    assert (fields["Position"], fields["Name"]) == ("a and b, read as ICRS", "Source_Name")
    assert fields["First"] == "first?[2J at RA 359.00000°, Dec +0.00000° (ICRS)"
    assert fields["Covers"].startswith("1° round RA 0.00000°")


def test_bad_files_get_a_line_each_and_the_rest_are_shown(tmp_path, hdu):
    hdu.writeto(tmp_path / "good.fits")
    (tmp_path / "cut.fits").write_bytes((tmp_path / "good.fits").read_bytes()[:9000])
    (tmp_path / "empty.fits").touch()
    result, fields = run_info(tmp_path, tmp_path / "missing.fits")
    assert (result.exit_code, fields["Blank"]) == (0, "25.0%")
    causes = [
        line.removeprefix(f"Error: {tmp_path}/").split(": ")[:2]
        for line in result.stderr.splitlines()
        if "Error" in line
    ]
    assert causes == [
        ["cut.fits", "truncated"],
        ["empty.fits", "the file is empty"],
        ["missing.fits", "no such file"],
    ]
