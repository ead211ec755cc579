import numpy as np
import pytest
from astropy.table import Table
from astropy.wcs import WCS
from radio_beam import Beam
from scipy.spatial.distance import pdist

from skysift.errors import SkysiftError
from skysift.simulate.morphologies import COMPLEX_KINDS, add_stamp, render_source
from skysift.simulate.noise import make_correlated_noise
from skysift.simulate.positions import sample_disjoint_positions
from skysift.simulate.recovery import match_injected_sources
from skysift.simulate.sky import simulate_sky

make_rng = np.random.default_rng


def test_a_seed_fixes_the_sky():
    first, repeated, other = (simulate_sky((200, 300), seed=s, n_points=9, n_complex=2) for s in (1, 1, 2))
    np.testing.assert_array_equal(first.pixels, repeated.pixels)
    assert (first.truth == repeated.truth).all()
    assert not np.allclose(first.truth["x"], other.truth["x"])


@pytest.mark.parametrize(("dy", "dx", "fwhm"), [(2, 2, 8.0), (-2, 2, 3.0)])
def test_noise_is_correlated_over_the_beam(dy, dx, fwhm):
    noise = make_correlated_noise((600, 601), (8.0, 3.0, 45.0), make_rng(0))
    assert noise.std() == pytest.approx(1, abs=0.02)
    expected = np.exp(-2 * np.log(2) * (dx**2 + dy**2) / fwhm**2)
    assert np.mean(noise * np.roll(noise, (dy, dx), (0, 1))) == pytest.approx(expected, abs=0.03)


def test_noise_level_varies_as_its_map_says():
    sky = simulate_sky((600, 600), seed=0, noise=2.0, noise_contrast=4)
    assert (sky.noise.min(), sky.noise.max()) == pytest.approx((2, 8), rel=0.01)
    assert (sky.pixels / sky.noise).std() == pytest.approx(1, abs=0.02)


def test_a_point_is_the_beam_of_the_header_at_its_true_position():
    sky = simulate_sky((81, 81), seed=3, beam_pix=(8.0, 4.0, 30.0), n_points=1, point_snr=(1e7, 1e7))
    source = sky.truth[0]
    assert WCS(sky.header).world_to_pixel_values(source["ra"], source["dec"]) == pytest.approx(
        (source["x"], source["y"])
    )
    beam = Beam.from_fits_header(sky.header)
    y, x = np.indices(sky.pixels.shape)
    east, north = (source["x"] - x) * 1.8, (y - source["y"]) * 1.8
    along = (east * np.sin(beam.pa) + north * np.cos(beam.pa)).value / beam.major.to_value("arcsec")
    across = (east * np.cos(beam.pa) - north * np.sin(beam.pa)).value / beam.minor.to_value("arcsec")
    np.testing.assert_allclose(sky.pixels / sky.noise / 1e7, 0.5 ** (4 * (along**2 + across**2)), atol=1e-5)


@pytest.mark.parametrize("kind", COMPLEX_KINDS)
def test_a_shape_is_the_same_at_any_sampling(kind):
    coarse, fine = np.zeros((2, 121, 121)), np.zeros((363, 363))
    add_stamp(coarse[0], render_source(kind, 12, 3.0, make_rng(5)), 60, 60)
    add_stamp(fine, render_source(kind, 12, 9.0, make_rng(5)), 181, 181)
    coarse[1] = fine[1::3, 1::3] / fine[1::3, 1::3].max()
    np.testing.assert_allclose(*coarse, atol=1e-4)


@pytest.mark.parametrize("kind", COMPLEX_KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_a_shape_has_the_requested_size(kind, seed):
    stamp = render_source(kind, 20, 3.0, make_rng(seed))
    assert 0.85 * 60 < pdist(np.argwhere(stamp > 0.05)).max() < 1.45 * 60
    assert stamp[[0, -1]].max() < 1e-5


def test_sources_keep_their_positions_at_any_sampling():
    coarse, fine = (
        simulate_sky((100 * beam, 100 * beam), seed=4, beam_pix=beam, n_points=5, n_complex=3).truth
        for beam in (3, 6)
    )
    np.testing.assert_allclose((coarse["x"] + 0.5) * 2, fine["x"] + 0.5)
    np.testing.assert_allclose(coarse["peak_snr"], fine["peak_snr"])


@pytest.mark.parametrize(("x", "y", "total"), [(0, 0, 9), (9, 5, 15), (-2, 3, 5), (-4, 3, 0), (5, 14, 0)])
def test_add_stamp_drops_pixels_beyond_the_edge(x, y, total):
    pixels = np.zeros((10, 10))
    add_stamp(pixels, np.ones((5, 5)), x, y)
    assert pixels.sum() == total


def test_sampled_discs_are_disjoint_and_where_allowed():
    positions = sample_disjoint_positions(
        make_rng(0), np.array([200.0, 100.0]), np.full(20, 6.0), lambda x, y, radius: x > 100
    )
    assert pdist(positions).min() >= 12
    assert positions[:, 0].min() > 100


def test_an_injected_source_matches_the_highest_score_within_its_radius_and_a_beam():
    injected = Table({"x": [10.0, 50.0], "y": [10.0, 50.0], "size": [8.0, 8.0]})
    candidates = Table({"x": [np.nan, 10, 16, 18], "y": [10.0] * 4, "complexity": [np.nan, 1, 2, 3]})
    scores, indices = match_injected_sources(injected, candidates, 3.0)
    assert (scores.tolist(), indices.tolist()) == ([2, 0], [2, -1])
    assert match_injected_sources(injected, candidates[:0], 3.0)[1].tolist() == [-1, -1]


def test_impossible_requests_are_refused():
    with pytest.raises(SkysiftError, match="do not fit"):
        simulate_sky((100, 100), seed=0, n_complex=30)
    with pytest.raises(SkysiftError, match="unknown shape 'spiral'"):
        render_source("spiral", 5, 3.0, make_rng(0))
