"""The compiled measure against the plain recipe."""

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.nddata import NDData
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter

from skysift import apparent_complexity
from skysift.measures.gzip import MAX_WINDOW, GzipMeasure
from skysift.measures.gzip.api import crop_centre, score_stack
from skysift.study.metrics import compute_best_informedness
from tests.recipe import compute_recipe_snr, score_with_recipe

TYPES = ["u1", "i1", "?", ">i2", "u2", "i8", "f2", "f4", ">f4", "f8"]


@st.composite
def generate_images(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, 80)), draw(st.integers(1, 80))
    image = gaussian_filter(rng.normal(size=shape), draw(st.sampled_from([0, 1, 4])))
    image = (image - image.min()) / (np.ptp(image) or 1) * draw(st.sampled_from([0, 2, 9, 120]))
    image = image.astype(draw(st.sampled_from(TYPES)))
    if image.dtype.kind == "f":
        blank = rng.random(shape) < draw(st.sampled_from([0, 0.02, 0.5, 1]))
        image[blank] = rng.choice([np.nan, np.inf, -np.inf], blank.sum())
    return image


@settings(max_examples=400)
@given(
    generate_images(),
    st.integers(1, 25),
    st.integers(0, 100) | st.floats(0, 100),
    st.sampled_from([64, 5, 33, 100]),
)
def test_bytes_and_snr_equal_the_recipe(image, window, percentile, crop):
    expected = score_with_recipe(image, window, percentile, crop)
    assert apparent_complexity(image, window=window, percentile=percentile, crop=crop) == expected
    frames = score_stack(crop_centre(image, crop)[None], GzipMeasure(window, percentile, crop))
    assert frames.snr[0] == pytest.approx(compute_recipe_snr(image, window, percentile, crop))


@pytest.mark.parametrize(("name", "best"), [("first-raw", 0.909), ("first-png", 0.836)])
def test_every_real_cutout_equals_the_recipe(data, name, best):
    labels = Table.read(data / name / "labels.csv")
    read = fits.getdata if name == "first-raw" else Image.open
    stack = np.array([np.array(read(data / name / "images" / file)) for file in labels["file"]])
    scores = apparent_complexity(stack)
    assert scores.tolist() == [score_with_recipe(image) for image in stack]
    assert compute_best_informedness(scores, labels["label"] == "complex") == pytest.approx(best, abs=5e-4)


@pytest.fixture
def stack():
    return gaussian_filter(np.random.default_rng(0).normal(size=(70, 66, 71)), (0, 3, 3))


@pytest.mark.parametrize("workers", [1, 3, None])
def test_a_stack_is_scored_image_by_image(stack, workers):
    assert apparent_complexity(stack, workers=workers).tolist() == [
        apparent_complexity(image) for image in stack
    ]


def test_an_empty_stack_gives_no_scores():
    assert apparent_complexity(np.empty((0, 8, 8))).shape == (0,)


def test_masked_pixels_are_blank_and_units_are_ignored(stack):
    image, mask = stack[0], stack[0] > 0.1
    expected = score_with_recipe(np.where(mask, np.nan, image))
    assert expected != score_with_recipe(image)
    assert apparent_complexity(np.ma.masked_array(image, mask)) == expected
    assert apparent_complexity([np.ma.masked_array(image, mask)]).tolist() == [expected]
    assert apparent_complexity(NDData(image, mask=mask)) == expected
    assert apparent_complexity(fits.PrimaryHDU(image)) == score_with_recipe(image)
    assert apparent_complexity(image * units.Jy) == score_with_recipe(image)


def test_the_input_may_be_read_only(stack):
    image = stack[0, :64, :64].copy()
    image.flags.writeable = False
    assert apparent_complexity(image) == score_with_recipe(stack[0, :64, :64])


@pytest.mark.parametrize(
    "option",
    [
        {"window": 0},
        {"window": 2.5},
        {"window": MAX_WINDOW + 1},
        {"percentile": 101},
        {"percentile": np.nan},
        {"crop": 0},
        {"workers": 0},
    ],
)
def test_invalid_settings_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        apparent_complexity(np.ones((8, 8)), **option)


@pytest.mark.parametrize(
    "invalid", [np.ones(8), np.ones((1, 1, 8, 8)), np.ones((0, 8)), np.ones((8, 8), complex), "a.fits"]
)
def test_what_is_not_an_image_is_refused(invalid):
    with pytest.raises(ValueError, match="image"):
        apparent_complexity(invalid)
