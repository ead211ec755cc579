"""What the automatic cut lets through, and what it must not."""

import numpy as np
import pytest
from astropy.table import Table

import skysift
from skysift.search.flags import Flag
from skysift.simulate.sky import simulate_sky
from tests.measures.structure.drawing import (
    add_gaussian,
    add_source,
    compute_radii,
    make_noise,
    score_centre,
    select_objects,
)


@pytest.mark.parametrize("seed", [1, 2])
def test_noise_and_points_are_seldom_selected(seed):
    level, rng = np.linspace(1, 4, 3000, dtype=np.float32), np.random.default_rng(seed)
    image = make_noise(3000, seed) * level
    assert len(select_objects(image)) <= 1
    for x, y, snr in zip(*rng.uniform(0, 2999, (2, 2000)), 5 * 1000 ** rng.uniform(size=2000), strict=True):
        add_gaussian(image, x, y, snr * level[int(x)])
    assert len(select_objects(image)) <= 20


@pytest.mark.parametrize("peak", [6, 100, 1e4, 1e6])
def test_a_lone_point_is_simple_however_bright(peak):
    assert score_centre(add_gaussian(make_noise(64), 31.2, 31.9, peak))["complexity"] < 1


def test_two_bare_points_are_a_double_only_where_points_are_rare():
    image = add_gaussian(add_gaussian(make_noise(900), 444, 450, 60), 456, 450, 45)
    (double,) = select_objects(image)
    assert (double["x"], double["y"]) == pytest.approx((450, 450), abs=2)
    for x, y in np.random.default_rng(0).uniform(0, 899, (700, 2)):
        if np.hypot(x - 450, y - 450) > 30:
            add_gaussian(image, x, y, 70)
    crowded = select_objects(image)
    assert np.hypot(crowded["x"] - 450, crowded["y"] - 450).min(initial=99) > 20


def test_a_neighbour_does_not_make_a_point_complex():
    image = add_source(add_gaussian(make_noise(200), 99.5, 99.5, 40), "bent", 170, 160, 60)
    assert not score_centre(image)["is_complex"]


def test_lobes_on_both_sides_make_a_core_complex():
    image = add_gaussian(
        add_gaussian(add_gaussian(make_noise(90), 44.5, 44.5, 20), 20, 40, 9, fwhm=9), 70, 49, 9, fwhm=9
    )
    assert score_centre(image)["is_complex"]


def test_a_jet_beside_a_bright_core_stays_in():
    image = add_gaussian(make_noise(300), 150, 150, 2000)
    for x in range(153, 185):
        add_gaussian(image, x, 150 + (x - 150) / 5, 5, fwhm=4)
    (found,) = select_objects(image)
    assert 150 < found["x"] < 185


@pytest.mark.parametrize("pattern", ["rings", "spokes", "stripes", "bowl", "rim"])
def test_artefacts_are_not_selected(pattern):
    image = make_noise(400, 4)
    r, (y, x) = compute_radii(image, 200, 200), np.indices(image.shape) - 200
    if pattern == "rings":
        image += 25 * np.cos(r / 1.3) * np.exp(-r / 20)
    elif pattern == "spokes":
        image += 20 * np.cos(9 * np.arctan2(y, x)) * np.exp(-r / 30) * (r > 3)
    elif pattern == "stripes":
        image += 2 * np.sin((x + 0.4 * y) / 3)
    elif pattern == "bowl":
        image -= 6 * np.exp(-((r / 40) ** 2))
    else:
        image = np.where(r < 195, image * np.exp((r / 125) ** 2), np.nan)
    assert len(select_objects(add_gaussian(image, 200, 200, 800))) == 0


def test_what_is_left_of_sidelobes_is_listed_with_a_flag():
    image = make_noise(300, 1)
    r = compute_radii(image, 150, 150)
    image += 25 * np.cos(r / 1.3) * np.exp(-r / 15)
    table = skysift.scan(add_gaussian(add_gaussian(image, 148, 150, 600), 152, 151, 400), beam="3px")
    assert np.hypot(table["x"][0] - 150, table["y"][0] - 150) < 8
    assert table["flags"][0] & Flag.ARTEFACT
    assert not table["is_complex"].any()


def test_a_double_with_a_gap_is_one_object():
    (found,) = select_objects(
        add_gaussian(add_gaussian(make_noise(500), 225, 240, 15, fwhm=12), 275, 260, 12, fwhm=12)
    )
    assert (found["x"], found["y"]) == pytest.approx((250, 250), abs=6)
    assert 60 < found["size"] < 110


def test_jets_that_lie_side_by_side_are_two_objects():
    image = make_noise(500)
    for y in range(230, 270):
        add_gaussian(add_gaussian(image, 220, y, 8), 280, y, 8)
    assert sorted(np.round(select_objects(image)["x"], -1)) == [220, 280]


@pytest.mark.parametrize("peak", [1.5, 30])
def test_a_wide_shell_across_tiles_is_one_object(peak):
    image = make_noise(1300)
    image += peak * np.exp(-0.5 * ((compute_radii(image, 640, 660) - 200) / 15) ** 2)
    (found,) = select_objects(image, tile_size=320)
    assert (found["x"], found["y"]) == pytest.approx((640, 660), abs=25)
    assert 400 < found["size"] < 600


def test_a_filament_below_three_sigma_is_found():
    image = make_noise(500, 3)
    image += (
        2.5
        * np.exp(-0.5 * ((compute_radii(image, 250, 100) - 150) / 2) ** 2)
        * (compute_radii(image, 250, 250) < 45)
    )
    (found,) = select_objects(image)
    assert np.hypot(found["x"] - 250, found["y"] - 250) < 30


def test_steps_in_the_noise_select_nothing():
    y, x = np.ogrid[:3000, :3000]
    assert len(select_objects(make_noise(3000, 2) * np.where((x // 470 + y // 530) % 2, 4, 1))) <= 1


def test_a_plain_blob_ranks_below_a_much_fainter_bent_tail():
    table = select_objects(
        add_source(add_gaussian(make_noise(500), 120, 120, 1000, fwhm=25), "bent", 380, 380, 25)
    )
    assert np.round(table["x"], -2).tolist() == [400, 100]


def test_a_thin_jet_is_not_taken_for_a_row_of_points():
    image = make_noise(100)
    for x in range(38, 62):
        add_gaussian(image, x, 50, 3)
    assert score_centre(image)["complexity"] > 5


@pytest.mark.parametrize("beams_apart", [1, 1.5, 2, 3, 4])
def test_a_close_double_is_complex_at_any_separation(beams_apart):
    image = make_noise(32)
    for side in (-1, 1):
        add_gaussian(image, 15.5 + side * 1.5 * beams_apart, 15.5, 50)
    assert score_centre(image)["is_complex"]


def test_a_core_holds_wide_lobes_together_among_other_sources():
    image = add_gaussian(make_noise(600), 300, 150, 30)
    for x, y in ((245, 150), (355, 150), (120, 480), (480, 480)):
        add_gaussian(image, x, y, 15, fwhm=20)
    found = select_objects(image)
    assert sorted(np.round(found["x"], -2)) == [100, 300, 500]


def test_catalogued_points_seldom_gain_from_a_complex_neighbour():
    skies = [simulate_sky((1400, 1400), seed=seed, n_points=400, n_complex=25) for seed in range(10, 13)]
    tables = [skysift.score(sky.hdu(), catalog=sky.truth) for sky in skies]
    assert np.mean([table["is_complex"][table["kind"] == "point"] for table in tables]) < 0.018


def test_catalogue_rows_do_not_inherit_a_shell_that_they_lie_in_by_chance():
    sky = simulate_sky((700, 700), seed=1, noise=1, n_points=200)
    sky.pixels[...] += 4 * np.exp(-0.5 * ((compute_radii(sky.pixels, 350, 350) - 200) / 8) ** 2)
    assert skysift.score(sky.hdu(), catalog=sky.truth)["is_complex"].mean() < 0.1
    middle = {"ra": [sky.header["CRVAL1"]], "dec": [sky.header["CRVAL2"]]}
    assert skysift.score(sky.hdu(), catalog=Table(middle))["complexity"][0] > 100
