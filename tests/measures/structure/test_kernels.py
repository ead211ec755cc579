"""Each kernel against a slow, plain version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from skysift.measures.estimation.background import estimate_background, estimate_noise
from skysift.measures.estimation.covariance import (
    compute_relative_widths,
    get_covariances,
    make_covariance,
    to_pixel_beam,
)
from skysift.measures.estimation.gaussian_fit import FREE_FIT, fit_free_gaussians
from skysift.measures.estimation.peaks import find_peaks
from skysift.measures.parameters import PARAMETERS
from skysift.measures.resampling import BEAM_AREA, TRUNCATE, SampledGrid
from skysift.measures.structure.code_length import compute_code_length
from skysift.measures.structure.islands import segment_islands
from skysift.measures.structure.point_sources import POINT, subtract_points
from tests.measures.structure.drawing import add_gaussian, make_noise

seeds, sides, ratios = st.integers(0, 999), st.integers(1, 40), st.integers(2, 7)
beams = st.tuples(st.floats(4, 8), st.floats(2.5, 3.9), st.floats(1, 179))


def make_values(seed, height, width):
    return np.random.default_rng(seed).normal(size=(height, width)).astype(np.float32)


def render_gaussian(shape, x, y, peak, side=80):
    xx, xy, yy = shape
    offsets = np.stack(np.indices((side, side))[::-1], axis=-1) - (x, y)
    squared = np.einsum("jia,ab,jib->ji", offsets, np.linalg.inv([[xx, xy], [xy, yy]]), offsets)
    return (peak * np.exp(-squared / 2)).astype(np.float32)


@given(seeds, sides, sides, ratios, st.integers(7, 50).map(lambda tenths: tenths / 10 + 0.003))
def test_downsampling_and_upsampling(seed, height, width, ratio, sigma):
    fine = SampledGrid(make_values(seed, height, width), (height - 1) / 2, (width - 1) / 2, 1)
    coarse = fine.downsample(sigma, ratio)
    x0, y0 = coarse.get_origin((height, width))
    matrices = []
    for start, count, side in zip((y0, x0), coarse.values.shape, (height, width), strict=True):
        offsets = np.arange(-50, side + 50) - (start + ratio * np.arange(count))[:, None]
        weights = np.exp(-0.5 * (offsets / sigma) ** 2) * (abs(offsets) <= TRUNCATE * sigma + 0.5)
        matrices.append((weights / weights.sum(axis=1, keepdims=True))[:, 50:-50])
    np.testing.assert_allclose(coarse.values, matrices[0] @ fine.values @ matrices[1].T, atol=1e-5)
    y, x = np.indices((height, width))
    expected = ndimage.map_coordinates(coarse.values, [(y - y0) / ratio, (x - x0) / ratio], order=1)
    np.testing.assert_allclose(coarse.upsample(fine), expected, atol=1e-5)


@given(seeds, sides, sides)
def test_code_length(seed, height, width):
    values, background = 10 * make_values(seed, height, width), make_values(seed + 1, height, width)
    noise, tolerance = (
        1 + abs(make_values(seed + 2, height, width)),
        abs(make_values(seed + 3, height, width)),
    )
    ratio = (values - background.clip(0)) / np.hypot(3 * noise, tolerance)
    bits = compute_code_length(values.copy(), background, noise, tolerance.copy(), 3.0, 2.0)
    np.testing.assert_allclose(bits, np.log2(ratio.clip(1)) / (BEAM_AREA * 4), atol=1e-5)


@given(seeds, sides, sides)
def test_islands_without_deblending_are_connected_components(seed, height, width):
    bits = (make_values(seed, height, width) - 0.6).clip(0)
    cells, labels, parts = segment_islands(bits, np.empty(0, POINT), (10.0, 20.0), 2, 1.0, 0.0, 0.0)
    expected, count = ndimage.label(bits, np.ones((3, 3)))
    assert len(parts) == count == len(set(zip(labels, expected.ravel()[cells], strict=True)))
    for label, part in enumerate(parts):
        weights = bits * (expected == expected.ravel()[cells[labels == label][0]])
        y, x = ndimage.center_of_mass(weights)
        assert (part["bits"], part["x"], part["y"]) == pytest.approx(
            (weights.sum(), 10 + 2 * x, 20 + 2 * y), rel=1e-4
        )


@pytest.mark.parametrize(("saddle", "expected_count"), [(0.5, 2), (3.0, 1)])
def test_only_a_deep_saddle_divides_an_island(saddle, expected_count):
    bits = np.array([[4, 10, 4, saddle, 4, 8, 4]], np.float32)
    assert len(segment_islands(bits, np.empty(0, POINT), (0.0, 0.0), 1, 1.0, 0.2, 2.5)[2]) == expected_count


@given(beams, beams)
def test_covariances(beam, reference):
    shapes = make_covariance(*beam), make_covariance(*reference)
    assert to_pixel_beam(shapes[0]) == pytest.approx(beam)
    first, second = ([[xx, xy], [xy, yy]] for xx, xy, yy in shapes)
    expected = np.sqrt(np.sort(np.linalg.eigvals(np.linalg.solve(second, first)).real))
    assert compute_relative_widths(*shapes) == pytest.approx(tuple(expected), rel=1e-5)


@given(beams, st.floats(-0.5, 0.5), st.booleans())
def test_a_free_fit_recovers_a_gaussian_with_or_without_its_core(beam, offset, is_masked):
    shape = make_covariance(*beam)
    values = render_gaussian(shape, 40 + offset, 40, 100)
    values[40, 39:42] = np.nan if is_masked else values[40, 39:42]
    fits = np.array([(40, 40, 80, 3, 0, 3, 0.01, 1)], FREE_FIT)
    fit_free_gaussians(values, fits, 1e3)
    assert (fits["x"][0], fits["misfit"][0]) == pytest.approx((40 + offset, 0), abs=0.02)
    assert fits["amplitude"][0] == pytest.approx(100, rel=0.005)
    np.testing.assert_allclose(get_covariances(fits)[0], shape, atol=0.02)


@given(beams, st.floats(-0.5, 0.5))
def test_a_point_is_subtracted(beam, offset):
    shape, ones = make_covariance(*beam), np.ones((80, 80), np.float32)
    values = render_gaussian(shape, 40 + offset, 40 - offset / 2, 1000)
    peaks = find_peaks(values, 0 * ones, ones, 4.0, 2)
    residual = values.copy()
    (point,) = subtract_points(residual, 0 * ones, 0 * ones, peaks, shape[None], PARAMETERS.record)
    assert abs(residual).max() < 1
    assert point["amplitude"] == pytest.approx(1000, rel=1e-3)


def test_the_noise_follows_its_level_and_ignores_a_source():
    levels = np.linspace(1, 3, 400, dtype=np.float32)
    values = add_gaussian(make_noise(400) * levels, 200, 200, 500, fwhm=10)
    grid = 199.5, 199.5, 3.0
    background, valid = estimate_background(values, *grid, 2.0, PARAMETERS)
    noise = estimate_noise(values, background, valid, *grid, 2.0, 0.0, PARAMETERS)
    assert np.median(noise / levels) == pytest.approx(1, abs=0.1)
    assert noise[200, 200] == pytest.approx(2, rel=0.3)


def test_the_hole_under_a_point_does_not_split_a_ridge():
    bits, points = np.zeros((5, 11), np.float32), np.zeros(1, POINT)
    bits[2, 1:10], bits[2, 5], points["x"], points["y"] = 2, 0.05, 5.2, 2
    counts = [len(segment_islands(bits, points[:count], (0.0, 0.0), 1, 1.0, 0.2, 2.5)[2]) for count in (0, 1)]
    assert counts == [2, 1]
