"""The gzip measure at targets and in blind scans."""

import numpy as np
import pytest
from astropy.nddata import Cutout2D
from astropy.table import Table

import skysift
from skysift.measures.base import Tile
from skysift.measures.gzip import GzipMeasure
from skysift.simulate.noise import make_correlated_noise
from skysift.simulate.sky import simulate_sky
from tests.recipe import score_with_recipe

MEASURE = GzipMeasure()


def run_measure(pixels, targets=None, side=10**6):
    margin, tiles = MEASURE.get_tile_margin(), []
    for top in range(0, pixels.shape[0], side):
        for left in range(0, pixels.shape[1], side):
            y, x = max(top - margin, 0), max(left - margin, 0)
            region = pixels[y : top + side + margin, x : left + side + margin]
            tile = Tile(region, (y, x), (slice(top, top + side), slice(left, left + side)))
            tiles.append(MEASURE.process_tile(tile, pixels.shape, targets))
    return MEASURE.merge_tiles(tiles[::-1], pixels.shape, targets)


def make_noise(side, beam_pix=3.0, seed=0):
    return make_correlated_noise((side, side), beam_pix, np.random.default_rng(seed))


def make_gaussian(side, x, y, sigma_x, sigma_y):
    rows, columns = np.indices((side, side))
    return np.exp(-(((columns - x) / sigma_x) ** 2 + ((rows - y) / sigma_y) ** 2) / 2)


@pytest.fixture(scope="module")
def sky():
    return simulate_sky((700, 810), seed=3, n_points=15, n_complex=10)


def test_a_target_is_scored_on_the_cutout_that_astropy_would_make(sky):
    targets = np.array([[0, 0], [809, 699], [100.5, 200.5], *sky.truth["x", "y"].as_array().tolist()])
    cutouts = [Cutout2D(sky.pixels, target, 64, mode="partial").data for target in targets]
    assert run_measure(sky.pixels, targets).complexity.tolist() == [
        score_with_recipe(cutout) for cutout in cutouts
    ]


@pytest.mark.parametrize("shape", [(64, 64), (65, 66), (67, 31), (20, 300), (1, 1)])
@pytest.mark.parametrize("kind", [np.float32, np.uint8])
def test_a_cutout_is_scored_on_the_central_crop(shape, kind):
    pixels = (128 + 20 * make_noise(300, 8.0))[: shape[0], : shape[1]].astype(kind)
    centre = (np.array([shape[::-1]]) - 1) / 2
    assert run_measure(pixels, centre).complexity.tolist() == [score_with_recipe(pixels)]


def test_targets_in_a_small_image_get_their_own_frames():
    pixels = make_noise(50) + 30 * make_gaussian(50, 10, 12, 5, 3)
    targets = np.array([[10.0, 12.0], [48.0, 49.0]])
    cutouts = [Cutout2D(pixels, target, 64, mode="partial").data for target in targets]
    assert run_measure(pixels, targets).complexity.tolist() == [
        score_with_recipe(cutout) for cutout in cutouts
    ]


def test_a_blank_frame_has_no_score():
    pixels = make_noise(200)
    pixels[:, :100] = np.nan
    scores = run_measure(pixels, np.array([[40.0, 100.0], [150.0, 100.0]])).complexity
    assert np.isnan(scores).tolist() == [True, False]


def test_each_simulated_object_is_found_once_within_its_radius(sky):
    detections, truth = run_measure(sky.pixels), sky.truth[sky.truth["kind"] != "point"]
    distance = np.hypot(detections.x - truth["x"].value[:, None], detections.y - truth["y"].value[:, None])
    assert (distance <= truth["size"].value[:, None] / 2).sum(axis=1).tolist() == [1] * len(truth)
    table = skysift.scan(sky.hdu(), measure="gzip")
    nearest = np.hypot(*(table[axis].value - truth[axis].value[:, None] for axis in "xy")).argmin(axis=1)
    assert np.median(table["size"].value[nearest] / truth["size"].value) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("side", [50, 333])
def test_tiles_change_nothing(sky, side):
    whole, tiled = run_measure(sky.pixels), run_measure(sky.pixels, side=side)
    for name in ("x", "y", "complexity", "snr"):
        np.testing.assert_array_equal(getattr(tiled, name), getattr(whole, name))
    np.testing.assert_array_equal(tiled.map.values, whole.map.values)


def test_the_map_holds_the_score_of_the_frame_centred_on_each_cell(sky):
    grid = run_measure(sky.pixels).map
    row, column = np.unravel_index(grid.values[:-1, :-1].argmax(), grid.values[:-1, :-1].shape)
    centre = (grid.x0 + column * grid.step, grid.y0 + row * grid.step)
    assert grid.values[row, column] == score_with_recipe(Cutout2D(sky.pixels, centre, 64).data)


def test_an_object_longer_than_a_frame_is_one_candidate():
    pixels = make_noise(400) + 25 * make_gaussian(400, 210, 190, 45, 5)
    detections = run_measure(pixels)
    assert len(detections.x) == 1
    assert (detections.x[0], detections.y[0]) == pytest.approx((210, 190), abs=10)
    assert skysift.scan(pixels, beam="3px", measure="gzip")["size"][0] > 100


@pytest.mark.parametrize("beam_pix", [3.0, 4.0, 10.0])
def test_noise_and_its_blank_border_make_no_objects(beam_pix):
    pixels = make_noise(600, beam_pix)
    assert len(run_measure(pixels).x) == 0
    pixels[make_gaussian(600, 300, 300, 280, 280) < np.exp(-0.5)] = np.nan
    assert len(run_measure(pixels).x) == 0


def test_a_survey_of_small_empty_fields_lists_nothing():
    assert sum(len(run_measure(make_noise(300, 4.0 + seed % 2, seed)).x) for seed in range(30)) == 0


def test_a_source_beside_a_blank_border_is_found():
    pixels = make_noise(300) + 25 * make_gaussian(300, 115, 150, 5, 8)
    pixels[:, :100] = np.nan
    detections = run_measure(pixels)
    assert (*detections.x, *detections.y) == pytest.approx((115, 150), abs=3)


@pytest.mark.parametrize("value", [np.nan, 0.0])
def test_a_blank_or_constant_image_has_no_objects(value):
    assert len(run_measure(np.full((90, 40), value)).x) == 0


def test_blind_recall_on_real_sky(data):
    detections = skysift.scan(data / "patchwork/plain.fits.fz", measure="gzip")
    truth = Table.read(data / "patchwork/plain-truth.csv")
    top = detections[: int(1.5 * len(truth))]
    arcsec = 1.8 * np.hypot(*(top[axis].value - truth[axis].value[:, None] for axis in "xy"))
    near = arcsec <= truth["size_arcsec"].value[:, None] / 2 + 30
    assert near.any(axis=1).mean() >= 0.95
    assert near.sum() <= 1.2 * len(truth)
