"""Which emission is one object, and which object a position takes."""

import numpy as np
import pytest
from astropy.wcs import WCS
from scipy.ndimage import gaussian_filter

import skysift
from skysift.simulate.sky import simulate_sky
from tests.measures.structure.drawing import (
    add_gaussian,
    add_ring,
    add_source,
    compute_radii,
    count_near,
    make_hdu,
    make_noise,
    select_objects,
)


def score_positions(image, x, y):
    hdu = make_hdu(image)
    ra, dec = WCS(hdu.header).pixel_to_world_values(x, y)
    table = skysift.score(hdu, catalog={"ra": ra, "dec": dec, "position": np.arange(len(ra))})
    return table[np.argsort(table["position"])]


@pytest.mark.parametrize(
    ("peak", "width", "ring_peak"), [(20, 100, 6), (100, 200, 8), (300, 250, 30), (50, 400, 10)]
)
def test_rings_on_a_ridge_are_objects_of_their_own(peak, width, ring_peak):
    image = make_noise(800, width) + peak * np.exp(-(((np.arange(800)[:, None] - 370) / width) ** 2))
    for x in (150, 400, 650):
        add_ring(image, x, 400, ring_peak)
    table = select_objects(image)
    assert [count_near(table[table["size"] < 60], x, 400, 8) for x in (150, 400, 650)] == [1, 1, 1]


@pytest.mark.parametrize(("peak", "fwhm"), [(2, 150), (5, 400), (10, 300), (50, 400), (300, 200)])
def test_a_giant_halo_is_one_object(peak, fwhm):
    (row,) = select_objects(add_gaussian(make_noise(1200, fwhm), 600, 600, peak, fwhm))
    assert (row["x"], row["y"]) == pytest.approx((600, 600), abs=0.1 * fwhm)


@pytest.mark.parametrize(("peak", "fwhm", "seed"), [(2, 100, 1), (4, 120, 2), (8, 90, 3), (15, 100, 4)])
@pytest.mark.parametrize("kind", ["double", "bent", "ring"])
def test_a_halo_a_source_on_it_and_a_touching_neighbour_are_three_objects(kind, peak, fwhm, seed):
    image, neighbour_x = add_gaussian(make_noise(500, seed), 250, 250, peak, fwhm), 250 - fwhm
    add_ring(
        add_source(image, kind, 280, 265, max(30, 4 * peak), size_beams=10, seed=seed), neighbour_x, 240, 15
    )
    table = select_objects(image)
    halo, compact = table[table["size"] > fwhm], table[table["size"] < 60]
    assert (len(halo), count_near(compact, 280, 265, 12), count_near(compact, neighbour_x, 240, 6)) == (
        1,
        1,
        1,
    )


@pytest.mark.parametrize(("peak", "radius", "gap"), [(5, 12, 20), (10, 12, 12), (50, 15, 30), (10, 25, 25)])
def test_two_rings_are_not_a_double(peak, radius, gap):
    image, offset = make_noise(400, gap), radius + gap / 2
    for side in (-1, 1):
        add_ring(image, 200 + side * offset, 200, peak, radius)
    assert sorted(select_objects(image)["x"]) == pytest.approx([200 - offset, 200 + offset], abs=3)


@pytest.mark.parametrize(
    ("peak", "radius", "separation"), [(5, 9, 40), (10, 12, 50), (17, 12, 60), (30, 8, 42), (100, 15, 70)]
)
def test_two_equal_flat_lobes_are_one_double(peak, radius, separation):
    image = make_noise(400, radius + separation)
    for side in (-1, 1):
        image += peak * gaussian_filter(
            1.0 * (compute_radii(image, 200 + side * separation / 2, 200) < radius), 1.3
        )
    (row,) = select_objects(image)
    assert row["size"] == pytest.approx(separation + 2 * radius, rel=0.12)


@pytest.mark.parametrize("kind", ["jet", "bent", "double"])
@pytest.mark.parametrize(("peak", "seed"), [(20, 1), (40, 2), (80, 3)])
def test_two_copies_of_a_source_side_by_side_are_two_objects(kind, peak, seed):
    source = add_source(np.zeros((500, 500)), kind, 250, 250, peak, size_beams=10, seed=seed)
    _, axes = np.linalg.eigh(np.cov(np.nonzero(source > 0.1 * peak)))
    offset = np.rint(60 * axes[:, 0]).astype(int)  # Along the minor axis.
    copies = sum(np.roll(source, side * offset, (0, 1)) for side in (-1, 1))
    table = select_objects(make_noise(500, seed) + copies)
    assert len(table) == 2
    assert table["size"].max() < 45


@pytest.mark.parametrize(("peak", "radius", "seed"), [(4, 15, 1), (5, 18, 2), (4, 22, 3), (5, 14, 4)])
def test_a_faint_ring_with_two_gaps_is_one_object(peak, radius, seed):
    ring = add_ring(np.zeros((300, 300)), 150, 150, peak, radius, width=2.5)
    ring[:, 145:156] = 0
    (row,) = select_objects(make_noise(300, seed) + gaussian_filter(ring, 0.7))
    assert row["size"] > 1.8 * radius


@pytest.mark.parametrize("seed", [1, 2, 3, 2019])
def test_the_blur_of_neighbouring_galaxies_is_no_object(seed):
    sky = simulate_sky(
        (1400, 1400),
        seed=seed,
        beam_pix=3.5,
        noise_contrast=2,
        n_points=400,
        n_complex=50,
        kinds=("double", "jet"),
    )
    table = skysift.scan(sky.hdu())
    selected = table[table["is_complex"]]
    assert len(selected) == pytest.approx(50, abs=4)
    assert selected["snr"].min() > 5


def test_no_pixel_belongs_to_two_objects():
    sky = simulate_sky((600, 600), seed=4, n_points=1500, n_complex=8)
    pixels = add_gaussian(sky.pixels / np.median(sky.noise), 300, 300, 3, 200)
    objects = skysift.score(
        make_hdu(pixels),
        catalog=dict(
            zip(
                ("ra", "dec"),
                WCS(make_hdu(pixels).header).pixel_to_world_values(sky.truth["x"], sky.truth["y"]),
                strict=True,
            )
        ),
    ).provenance.objects
    counts = np.zeros(pixels.shape, int)
    for run in objects.outlines:
        counts[run["y"], run["x_min"] : run["x_max"] + 1] += 1
    assert objects.count > 1000
    assert counts.max() == 1


@pytest.mark.parametrize(("peak", "radius"), [(5, 12), (10, 12), (100, 20), (1000, 8)])
@pytest.mark.parametrize("point_peak", [0, 8, 100])
def test_a_point_or_empty_sky_beside_a_ring_is_not_selected(peak, radius, point_peak):
    image, angles = add_ring(make_noise(400, radius), 200, 200, peak, radius), np.array([0.3, 2.0, 4.5])
    distances = radius + np.array([24, 36, 60])
    x, y = 200 + distances * np.cos(angles), 200 + distances * np.sin(angles)
    for position in zip(x, y, strict=True):
        add_gaussian(image, *position, point_peak)
    table = score_positions(image, [200, 200 + radius, *x], [200, 200, *y])
    assert list(table["is_complex"]) == [True, True, False, False, False]


@pytest.mark.parametrize("kind", ["double", "jet", "bent", "ring", "diffuse"])
def test_a_scan_a_catalogue_row_and_a_cutout_give_one_score(kind):
    image = add_source(make_noise(201, 5), kind, 100, 100, 20)
    (scanned,) = select_objects(make_hdu(image))
    assert score_positions(image, [100], [100])["complexity"][0] == pytest.approx(scanned["complexity"])
    assert skysift.score(make_hdu(image))["complexity"][0] == pytest.approx(scanned["complexity"])


def test_the_centre_of_curvature_of_an_arc_takes_the_arc():
    arc = add_ring(np.zeros((200, 200)), 100, 100, 10, radius=40)
    arc[:108] = 0
    assert score_positions(make_noise(200) + arc, [100, 100], [100, 160])["is_complex"].tolist() == [
        True,
        False,
    ]
