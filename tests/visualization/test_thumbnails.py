import base64
import io
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from skysift.coordinates.beam import PixelBeam
from skysift.visualization import thumbnails


def make_stamp(pixels, *, origin="lower", pixel_arcsec=None, step=1, beam=None, bits=None):
    sky = SimpleNamespace(pixel_arcsec=pixel_arcsec) if pixel_arcsec else None
    return SimpleNamespace(
        pixels=pixels,
        noise=np.nan,
        bits=bits,
        mask=None,
        step=step,
        beam=beam,
        image=SimpleNamespace(origin=origin, sky=sky),
    )


def make_noisy_pixels(peak):
    pixels = np.random.default_rng(0).normal(size=(64, 64))
    pixels[30:34, 30:34] = peak
    pixels[20:24, 20:24] += 4
    return pixels


@pytest.mark.parametrize("peak", [15, 100, 3000])
def test_faint_emission_shows_beside_any_peak(peak):
    pixels = make_noisy_pixels(peak)
    levels = np.array(thumbnails.render_image(make_stamp(pixels, origin="upper")), float)
    assert levels[30, 30] == thumbnails.MAX_LEVEL
    assert levels[20:24, 20:24].mean() > np.median(levels) + 10
    assert 0 < np.median(levels) < 60


def test_a_bright_neighbour_with_no_score_does_not_dim_the_candidate():
    pixels, bits = make_noisy_pixels(12), np.zeros((64, 64))
    pixels[44:47, 44:47], bits[28:36, 28:36] = 5000, 1
    assert (
        np.array(thumbnails.render_image(make_stamp(pixels, origin="upper", bits=bits)))[30, 30]
        == thumbnails.MAX_LEVEL
    )


@pytest.mark.parametrize("stretch", thumbnails.STRETCHES)
def test_unit_and_offset_do_not_change_the_thumbnail(stretch):
    plain, changed = (
        np.array(thumbnails.render_image(make_stamp(p), stretch), int)
        for p in (make_noisy_pixels(50), 1e-5 * make_noisy_pixels(50) + 3)
    )
    assert abs(plain - changed).max() <= 1


@pytest.mark.parametrize(("origin", "row"), [("lower", -1), ("upper", 0)])
def test_the_first_row_is_where_the_format_puts_it(origin, row):
    pixels = make_noisy_pixels(10)
    pixels[0] = np.nan
    levels = np.array(thumbnails.render_image(make_stamp(pixels, origin=origin)))
    assert (levels[row] == thumbnails.MAX_LEVEL + 1).all()
    assert np.count_nonzero(levels > thumbnails.MAX_LEVEL) == 64


@pytest.mark.parametrize("fill", [0.0, np.nan, -3.0])
def test_featureless_stamps_are_drawn(fill):
    assert len(thumbnails.render_image(make_stamp(np.full((9, 9), fill))).getcolors()) == 1


@pytest.mark.parametrize(
    ("pixel_arcsec", "step", "text", "pixels"),
    [
        (None, 1, "20 px", 20),
        (1.8, 1, "30″", 30 / 1.8),
        (15, 2, "10′", 20),
        (600, 1, "3°", 18),
        (1e-3, 1, "20 mas", 20),
    ],
)
def test_scale_bar(pixel_arcsec, step, text, pixels):
    bar = thumbnails.compute_scale_bar(make_stamp(np.zeros((64, 64)), pixel_arcsec=pixel_arcsec, step=step))
    assert bar == (pytest.approx(pixels / 64), text)


@pytest.mark.parametrize(("origin", "slope"), [("lower", -1), ("upper", 1)])
def test_the_beam_has_the_orientation_of_a_source(origin, slope):
    thumbnail = thumbnails.render_thumbnail(
        make_stamp(np.zeros((64, 64)), origin=origin, beam=PixelBeam(16, 4, 45)), size=400
    )
    rows, columns = np.nonzero(np.array(thumbnail)[:, :200, 2] > 200)
    assert np.corrcoef(rows, columns)[0, 1] * slope > 0.8
    assert len(rows) == pytest.approx(np.pi / 4 * 16 * 4 * (400 / 64) ** 2, rel=0.1)


def test_a_data_url_holds_the_same_thumbnail():
    thumbnail = thumbnails.render_image(make_stamp(make_noisy_pixels(20)))
    decoded = Image.open(io.BytesIO(base64.b64decode(thumbnails.to_data_url(thumbnail).partition(",")[2])))
    assert np.array_equal(decoded.convert("RGB"), thumbnail.convert("RGB"))
