"""Skies that must not mislead detection, each over a range of brightness, size and seed."""

import numpy as np
import pytest
from scipy import ndimage

import skysift
from skysift.search.flags import Flag
from tests.measures.structure.drawing import (
    add_gaussian,
    add_ring,
    add_source,
    compute_radii,
    count_near,
    make_grid,
    make_hdu,
    make_noise,
    score_centre,
    select_objects,
)


@pytest.mark.parametrize(
    ("peak", "size", "bowl_sigma"),
    [(30, 12, 10), (100, 24, 15), (100, 16, 30), (1000, 24, 20), (300, 40, 25)],
)
def test_a_source_in_a_negative_bowl_is_selected(peak, size, bowl_sigma):
    source = np.zeros((400, 400))
    for side, fraction in ((-1, 1.0), (1, 0.8)):
        add_gaussian(source, 200 + side * size, 200, fraction * peak, size, 0.6 * size)
    table = select_objects(make_noise(400, size) + source - ndimage.gaussian_filter(source, bowl_sigma))
    assert len(table) == count_near(table, 200, 200, size) == 1


@pytest.mark.parametrize(("depth", "distance"), [(30, 22), (1000, 26), (1e5, 30)])
def test_a_negative_source_neither_hides_nor_makes_an_object(depth, distance):
    image = add_ring(make_noise(300, distance), 150, 150, 6)
    expected = select_objects(image)["complexity"][0]
    (row,) = select_objects(add_gaussian(image, 150 + distance, 150, -depth))
    assert row["complexity"] == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("value", [20, 200, 1e5, -200])
@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (2, 1), (2, 2), (1, 60), (300, 1)])
def test_bad_pixels_are_not_selected(shape, value):
    image = make_noise(300, 2)
    for x, y in make_grid(300, 100).astype(int):
        image[y : y + shape[0], x : x + shape[1]] += value
    assert len(select_objects(make_hdu(image), beam=None)) == 0


@pytest.mark.parametrize(("peak", "radius"), [(100, 1.2), (1000, 2), (1e4, 3)])
def test_a_point_with_a_masked_core_is_not_selected(peak, radius):
    image = add_gaussian(make_noise(200, 1), 100.3, 99.8, peak)
    image[compute_radii(image, 100.3, 99.8) < radius] = np.nan
    assert len(select_objects(image)) == 0


@pytest.mark.parametrize("kind", ["polarised", "absolute", "polarised, varying"])
@pytest.mark.parametrize("seed", [1, 3])
def test_noise_that_is_never_negative_selects_only_its_source(kind, seed):
    first, second = add_ring(make_noise(1000, seed), 500, 500, 8), make_noise(1000, seed + 1)
    image = np.hypot(first, 0 if kind == "absolute" else second)
    table = select_objects(image * (np.linspace(1, 2, 1000) if kind.endswith("varying") else 1))
    assert count_near(table, 500, 500, 6) == 1
    assert len(table) <= 2, table


@pytest.mark.parametrize(
    ("peak", "radius", "width", "side"), [(40, 9, 6, 32), (15, 6, 4, 24), (300, 14, 8, 48), (100, 4, 8, 20)]
)
def test_a_source_that_fills_its_cutout_keeps_much_of_its_score(peak, radius, width, side):
    image = add_ring(make_noise(256, side), 127.5, 127.5, peak, radius, width)
    crop = slice(128 - side // 2, 128 + side // 2)
    assert score_centre(image[crop, crop])["complexity"] > 0.3 * score_centre(image)["complexity"] > 5


@pytest.mark.parametrize("fwhm", [3, 8, 25])
def test_a_gaussian_is_plain_at_any_dynamic_range(fwhm):
    scores = [
        score_centre(add_gaussian(make_noise(200), 99.3, 99.8, peak, fwhm))["complexity"]
        for peak in (1e2, 1e4, 1e6)
    ]
    assert max(scores) < (15 if fwhm > 3 else 1)


@pytest.mark.parametrize(("beams_per_source", "seed"), [(15, 1), (30, 2), (100, 3)])
def test_confusion_selects_few_blends(beams_per_source, seed):
    rng, image = np.random.default_rng(seed), np.zeros((1000, 1000))
    count = int(image.size / (1.133 * 9) / beams_per_source)
    np.add.at(
        image, tuple(rng.integers(0, 1000, (2, count))), np.minimum(3 * rng.random(count) ** -1.1, 3000)
    )
    image = ndimage.gaussian_filter(image, 3 / 2.355) * 1.133 * 9 + make_noise(1000, seed)
    table = select_objects(add_source(image, "bent", 500, 500, 30))
    assert count_near(table, 500, 500, 20) == 1
    assert len(table) <= 1 + max(count / 1000, 2)


@pytest.mark.parametrize(("peak", "width"), [(10, 100), (100, 200), (1000, 300)])
def test_points_on_smooth_emission_are_not_selected(peak, width):
    image = make_noise(600, width) + peak * np.exp(-(((np.arange(600)[:, None] - 280) / width) ** 2))
    positions = make_grid(600, 100)
    for x, y in positions:
        add_gaussian(image, x, y, 30)
    table = select_objects(image)
    assert not any(count_near(table[table["size"] < 100], x, y, 10) for x, y in positions)


@pytest.mark.parametrize("has_noise_map", [False, True])
@pytest.mark.parametrize(("amplitude", "seed"), [(10, 1), (25, 2), (80, 3)])
@pytest.mark.parametrize("pattern", ["rings", "spokes"])
def test_sidelobes_are_not_selected_with_or_without_a_noise_map(pattern, amplitude, seed, has_noise_map):
    image = add_gaussian(make_noise(300, seed), 150, 150, 30 * amplitude)
    radii, (y, x) = compute_radii(image, 150, 150), np.indices(image.shape) - 150
    wave = np.cos(radii / 1.3) if pattern == "rings" else np.cos(9 * np.arctan2(y, x)) * (radii > 3)
    image += amplitude * wave * np.exp(-radii / 20)
    assert len(select_objects(image, noise_map=np.ones(image.shape) if has_noise_map else None)) == 0


@pytest.mark.parametrize("angle_deg", [0, 20, 55])
def test_a_bright_stretch_of_a_stripe_is_flagged_and_a_lone_filament_is_not(angle_deg):
    noise, (y, x) = make_noise(500, angle_deg, 2.2), np.indices((500, 500)) - 250
    angle = np.radians(angle_deg)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    line, stretch = np.exp(-0.5 * (across / 1.3) ** 2), np.exp(-((along / 25) ** 4))
    filament, stripe = (
        skysift.scan(noise + line * (4 * stretch + level), beam="3px")[0] for level in (0, 0.8)
    )
    assert filament["is_complex"]
    assert stripe["flags"] & Flag.ARTEFACT


def test_nothing_off_the_sky_is_selected():
    image = add_ring(add_ring(make_noise(400), 25, 25, 20), 200, 200, 20)[:240]
    table = select_objects(make_hdu(image, 0.9, "AIT"), beam=None)
    assert count_near(table, 25, 25, 30) == 0
    assert count_near(table, 200, 200, 10) == 1
    assert np.isfinite(table["ra"]).all()
