"""BSCALE, BZERO and BLANK give the FITS standard's values, from a path or from memory."""

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_array_equal

from skysift.errors import SkysiftError
from skysift.io.images.reader import open_image
from tests.io.fits_builders import gzip_file, make_noise, set_card, write_fits


def write_stored_values(path, stored, **cards):
    hdu = fits.PrimaryHDU(stored)
    hdu.header.update(cards)
    hdu.writeto(path)
    return path


def assert_reads_as(path, expected):
    assert_array_equal(open_image(path).read(), expected)
    for options in ({}, {"do_not_scale_image_data": True}):
        with fits.open(path, **options) as hdus:
            for _ in range(2):  # The first access to the data changes the HDU's header.
                assert_array_equal(open_image(hdus).read(), expected, err_msg=str(options))


def test_uint64_keeps_small_and_large_values(tmp_path):
    data = np.array([[1, 2], [3, 2**63 + 2**40]], np.uint64)
    assert_reads_as(write_fits(tmp_path / "a.fits", data), data.astype(np.float32))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("cards", [{"BSCALE": 2.0, "BZERO": 10.0}, {"BSCALE": 2.0}, {"BZERO": 10.0}], ids=str)
def test_scaled_floats(tmp_path, dtype, cards):
    stored = np.array([[1, 2], [3, 4]], dtype)
    path = write_stored_values(tmp_path / "a.fits", stored, **cards)
    assert_reads_as(path, stored * cards.get("BSCALE", 1) + cards.get("BZERO", 0))


@pytest.mark.parametrize(("dtype", "zero"), [("i2", 2**15), ("i4", 2**31), ("i8", 2**63)])
def test_blank_in_unsigned_integers(tmp_path, dtype, zero):
    stored = np.array([[1 - zero, 2 - zero], [3 - zero, 4 - zero]], dtype)
    path = write_stored_values(tmp_path / "a.fits", stored, BSCALE=1, BZERO=zero, BLANK=2 - zero)
    assert_reads_as(path, [[1, np.nan], [3, 4]])


def test_an_array_with_its_header(tmp_path):
    path = write_stored_values(tmp_path / "a.fits", np.array([[1, 2], [3, 4]], "i2"), BSCALE=2.0)
    for data in (fits.getdata(path), fits.getdata(path, do_not_scale_image_data=True)):
        assert_array_equal(open_image((data, fits.getheader(path))).read(), [[2, 4], [6, 8]])
    path = write_stored_values(tmp_path / "b.fits", make_noise(), BSCALE=2.0)
    assert_array_equal(open_image(fits.getdata(path, header=True)).read(), 2 * make_noise())
    with pytest.raises(SkysiftError, match=r"BSCALE .* pass the HDU"):
        open_image((fits.getdata(path), fits.getheader(path)))


@pytest.mark.parametrize(("keyword", "value"), [("BSCALE", "'two'"), ("BSCALE", "0"), ("BZERO", "1E999")])
def test_invalid_scaling_is_rejected_by_name(tmp_path, keyword, value):
    path = write_stored_values(tmp_path / "a.fits", make_noise(), BSCALE=2.0, BZERO=1.0)
    with pytest.raises(SkysiftError, match=f"a.fits: {keyword} is"):
        open_image(set_card(path, keyword, value))


@pytest.mark.parametrize("compress", [lambda path: path, gzip_file])
def test_narrow_and_wide_regions_of_a_wide_image(tmp_path, compress):
    data = make_noise((120, 6000))
    image = open_image(compress(write_fits(tmp_path / "a.fits", data)))
    for region in (np.s_[5:100, 3000:3100], np.s_[1:119, 100:5900], np.s_[119:, 5999:]):
        assert_array_equal(image.read(*region), data[region])
