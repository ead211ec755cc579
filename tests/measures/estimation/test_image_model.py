"""The beam and the levels, as taken from the header and the pixels."""

import numpy as np
import pytest
from astropy.wcs import WCS
from PIL import Image

import skysift
from skysift.coordinates.beam import PixelBeam
from skysift.measures.estimation.local_beam import BeamField
from skysift.measures.estimation.model import estimate_image_model
from skysift.measures.parameters import PARAMETERS
from skysift.simulate.sky import simulate_sky
from tests.measures.structure.drawing import (
    add_gaussian,
    add_ring,
    add_source,
    make_grid,
    make_hdu,
    make_noise,
    score_centre,
    select_objects,
)

TRUE_BEAM = PixelBeam(6.0, 3.5, 30.0)


def estimate_model(image, beam=None, is_trusted=False):
    field = beam and BeamField.from_beam(PixelBeam(*beam), image.shape)
    return estimate_image_model(
        lambda *region: image[region], image.shape, field, is_trusted, np.nan, PARAMETERS
    )


@pytest.fixture(scope="module")
def pixels():
    return simulate_sky((900, 1000), seed=1, beam_pix=TRUE_BEAM, noise=2, n_points=250, n_complex=6).pixels


@pytest.mark.parametrize("stated", [None, (100, 100, 0), (0.5, 0.5, 0), (3.5, 3.5, 0), (6, 3.5, 120)])
def test_a_missing_or_wrong_beam_is_measured(pixels, stated):
    model = estimate_model(pixels, stated)
    assert model.is_beam_measured
    assert model.beam.central_beam == pytest.approx(TRUE_BEAM, rel=0.06)


@pytest.mark.parametrize("scale", [0.8, 2, 4])
def test_a_wrong_position_angle_is_caught_at_any_sampling(scale):
    beam = PixelBeam(6.0 * scale, 3.0 * scale, 30.0)
    image = simulate_sky((round(400 * scale),) * 2, seed=2, beam_pix=beam, n_points=120).pixels
    assert estimate_model(image, beam._replace(angle_deg=110)).beam.central_beam == pytest.approx(
        beam, rel=0.08
    )


def test_a_right_or_trusted_beam_is_kept(pixels):
    assert not estimate_model(pixels, TRUE_BEAM).is_beam_measured
    assert estimate_model(pixels, (20, 20), is_trusted=True).beam.central_beam == pytest.approx((20, 20, 0))


@pytest.mark.parametrize(
    ("peak", "radius", "width"), [(30, 20, 4), (300, 40, 6), (15, 50, 3), (1000, 30, 12)]
)
def test_a_shell_does_not_overrule_the_beam(peak, radius, width):
    assert not estimate_model(
        add_ring(make_noise(128, radius), 63.5, 63.5, peak, radius, width), (3, 3)
    ).is_beam_measured


@pytest.mark.parametrize("fwhm", [7, 12])
def test_a_field_of_resolved_sources_does_not_overrule_the_beam(fwhm):
    image = make_noise(600, beam=2.1)
    for x, y in make_grid(600, 100):
        add_gaussian(image, x, y, 60, fwhm)
    assert not estimate_model(image, (3, 3)).is_beam_measured
    assert select_objects(make_hdu(image), beam=None)["size"].min() > 0.7 * fwhm


@pytest.mark.parametrize(
    ("factor", "peak", "step"), [(1.3, 200, 70), (1.5, 60, 90), (2.0, 30, 90), (0.7, 100, 70)]
)
def test_points_are_plain_in_a_mosaic_of_unlike_beams(factor, peak, step):
    image = make_noise(768, beam=2.1)
    image[:, 384:] = make_noise(768, 1, 2.1 * factor)[:, 384:]
    for x, y in make_grid(768, step):
        add_gaussian(image, x, y, peak, 3 * factor if x > 384 else 3)
    assert len(select_objects(make_hdu(image), beam=None)) <= 2


@pytest.mark.parametrize("smearing", [0.5, 1.0])
def test_radially_smeared_points_are_plain(smearing):
    image, (rows, columns) = make_noise(900), np.indices((900, 900))
    positions = make_grid(900, 60)
    for x, y in positions:
        box = slice(int(y) - 15, int(y) + 16), slice(int(x) - 15, int(x) + 16)
        radial = complex(x - 450, y - 450)
        offsets = (columns[box] - x + 1j * (rows[box] - y)) * abs(radial) / radial
        length = 3 * (1 + smearing * (abs(radial) / 600) ** 2)
        image[box] += 80 * 0.5 ** (4 * ((offsets.real / length) ** 2 + (offsets.imag / 3) ** 2))
    assert len(select_objects(make_hdu(image), beam=None)) <= 0.02 * len(positions)


@pytest.mark.parametrize(
    ("projection", "cards"), [("CAR", {"CRPIX2": -100.0}), ("TAN", {}), ("SIN", {"CDELT1": -0.05})]
)
def test_points_are_plain_in_wide_projections_and_on_oblong_pixels(projection, cards):
    hdu = make_hdu(
        make_noise(560),
        0.01 if projection == "SIN" else 0.1 if projection == "CAR" else 0.2,
        projection,
        **cards,
    )
    if projection == "SIN":
        hdu.header["CDELT1"] = -0.005
    wcs = WCS(hdu.header)
    for x, y in make_grid(560, 140):
        rows, columns = np.mgrid[int(y) - 20 : int(y) + 21, int(x) - 20 : int(x) + 21]
        distances = wcs.pixel_to_world(columns, rows).separation(wcs.pixel_to_world(x, y)).deg
        hdu.data[rows, columns] += 200 * 0.5 ** (4 * (distances / hdu.header["BMAJ"]) ** 2)
    assert len(select_objects(hdu, beam=None)) == 0


def test_noise_added_after_the_beam_does_not_overrule_it():
    image = add_gaussian(np.random.default_rng(0).normal(size=(200, 200)), 99.5, 99.5, 80, fwhm=5)
    assert not estimate_model(image, (5, 5)).is_beam_measured
    assert estimate_model(image).beam.central_beam[:2] == pytest.approx((5, 5), rel=0.1)
    assert not score_centre(image, None)["is_complex"]


def test_a_source_that_fills_half_the_image_leaves_the_noise_alone():
    levels = estimate_model(add_gaussian(3 * make_noise(300) + 7, 60, 150, 500, fwhm=60)).levels
    assert (levels.zero, levels.noise) == pytest.approx((7, 3), rel=0.15)


def test_a_mosaic_that_is_mostly_blank_is_measured_where_it_is_not():
    image = np.full((3000, 3000), np.nan, np.float32)
    image[900:1200, 900:1200] = add_source(make_noise(300), "bent", 150, 150, 30)
    assert len(select_objects(image, beam=None)) == 1


@pytest.mark.parametrize("clip", [0, 1, 3])
@pytest.mark.parametrize("beam", ["3px", None])
def test_clipped_pictures_are_scored(clip, beam):
    def make_picture(image):
        return np.rint(255 * np.maximum(image - clip, 0) / (image.max() - clip)).astype(np.uint8)

    assert not score_centre(make_picture(add_gaussian(make_noise(150), 74.5, 74.5, 40)), beam)["is_complex"]
    assert score_centre(make_picture(add_source(make_noise(150), "bent", 75, 75, 40)), beam)["is_complex"]


def test_the_clip_level_of_a_float_image_gives_its_noise():
    image = add_gaussian(2 * make_noise(300), 150, 150, 1e4)
    assert estimate_model(np.where(image > 6, image, 0), (3, 3)).levels.noise == pytest.approx(2, rel=0.05)


def test_models_with_no_noise_are_scored():
    assert not score_centre(add_gaussian(np.zeros((64, 64)), 31.5, 31.5, 1.0))["is_complex"]
    assert score_centre(add_source(np.zeros((64, 64)), "jet", 32, 32, 1.0))["is_complex"]
    assert score_centre(np.zeros((64, 64), np.uint8))["complexity"] == 0


@pytest.mark.parametrize("shape", [(1, 40), (40, 1), (2, 500), (5, 5), (7, 900)])
@pytest.mark.parametrize("beam", [None, "1px", "30px"])
def test_narrow_images_are_scored(shape, beam):
    assert score_centre(np.random.default_rng(0).normal(size=shape), beam)["complexity"] < 2.5


def test_errors_name_the_cause():
    with pytest.raises(skysift.SkysiftError, match="only 6 usable pixels"):
        score_centre(np.arange(6.0).reshape(2, 3))
    with pytest.raises(skysift.SkysiftError, match="500 pixels wide"):
        score_centre(make_noise(64), "500px")


def test_an_inverted_picture_scores_as_the_original_does():
    image = add_source(make_noise(100), "ring", 50, 50, 20)
    picture = np.rint(255 * (image - image.min()) / np.ptp(image)).astype(np.uint8)
    assert score_centre(255 - picture)["complexity"] == score_centre(picture)["complexity"] > 10


def test_the_ringing_of_a_jpeg_is_not_structure(tmp_path):
    for seed, (x, y) in enumerate(np.random.default_rng(0).uniform(31, 32, (10, 2))):
        Image.fromarray(np.uint8(add_gaussian(np.zeros((64, 64)), x, y, 255))).save(tmp_path / f"{seed}.jpg")
    assert skysift.score(tmp_path, beam="3px")["is_complex"].sum() <= 2
