import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter

from skysift.io.images.reader import open_image
from tests.io.fits_builders import make_noise, write_fits

Y, X = np.mgrid[:90, :100]
BORDERS = {
    "circle": np.hypot(X - 50, Y - 45) > 42,
    "corner": X + Y < 12,
    "one row": Y == 89,
    "one column": X == 0,
    "ragged": 12 + 5 * np.sin(Y) > X,
}


def make_correlated_noise(fwhm=3):
    smooth = gaussian_filter(make_noise(X.shape), fwhm / 2.355)
    return smooth / smooth.std()


@pytest.mark.parametrize("fill", [np.nan, np.inf, -np.inf, 0, -0.0, -9999, 0.25, 3140.8928, 1e30])
@pytest.mark.parametrize("border", BORDERS)
def test_any_constant_border_is_blank(fill, border):
    outside = BORDERS[border]
    pixels = open_image(np.where(outside, np.float32(fill), make_correlated_noise())).read()
    assert_array_equal(pixels, np.where(outside, np.nan, make_correlated_noise()))


def test_fill_inside_a_nan_border_and_interior_zeros():
    data, blank = make_correlated_noise(), BORDERS["circle"] | (Y > 75)
    data[Y > 75], data[BORDERS["circle"]] = -0.155, np.nan
    data[30:45, 40:52], blank[30:45, 40:52] = 0, True
    assert_array_equal(np.isnan(open_image(data).read()), blank)


def test_zeros_around_a_map_with_an_offset_are_blank():
    outside = BORDERS["circle"]
    assert_array_equal(
        np.isnan(open_image(np.where(outside, 0, make_correlated_noise() + 50)).read()), outside
    )


@pytest.mark.parametrize("value", [0, 7.5])
def test_a_constant_image_is_all_blank(value):
    assert np.isnan(open_image(np.full((30, 30), value)).read()).all()


@pytest.mark.parametrize(
    "data",
    [
        np.where(make_correlated_noise() > 2, make_correlated_noise(), 0),
        np.maximum(make_correlated_noise(), 1.5),
        np.maximum(make_correlated_noise(), 1.5) - 2.5,
        np.exp(-((X - 50) ** 2 + (Y - 45) ** 2) / 8).astype(np.float32),
        (np.hypot(X - 50, Y - 45) < 20).astype(np.float32),
        np.minimum(make_correlated_noise() + 100 * np.exp(-((X - 50) ** 2 + (Y - 45) ** 2) / 100), 20),
        np.round(make_correlated_noise() * 2).astype(np.float32),
        np.round(make_correlated_noise(8) * 8).astype(np.float32),
        np.kron(make_noise((9, 10)), np.ones((10, 10), np.float32)),
    ],
    ids=["zeroed", "clipped", "rescaled", "model", "disc", "saturated", "coarse", "smooth", "enlarged"],
)
def test_constant_areas_of_data_are_not_blanked(data):
    assert_array_equal(open_image(data).read(), data)


def test_a_border_around_quantised_noise():
    data = np.where(X < 20, 0, np.round(make_correlated_noise() * 2))
    blank = np.isnan(open_image(data).read())
    assert blank[:, :20].all()
    assert not blank[:, 30:].any()


def test_a_large_image_with_one_small_patch_of_sky(tmp_path):
    data = np.zeros((1500, 1000), np.float32)
    data[70:120, 300:400] = make_correlated_noise()[:50]
    assert_array_equal(np.isnan(open_image(write_fits(tmp_path / "a.fits", data)).read()), data == 0)


@given(st.integers(0, 89), st.integers(0, 99), st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_a_pixel_is_the_same_in_every_region(top, left, height, width, coarse):
    data = np.round(make_correlated_noise() * (2 if coarse else 10))
    data[BORDERS["ragged"] | (X + Y > 150) | ((Y == 40) & (abs(X - 50) < 6))] = 0
    region = slice(top, top + height), slice(left, left + width)
    assert_array_equal(open_image(data).read(*region), open_image(data).read()[region])
