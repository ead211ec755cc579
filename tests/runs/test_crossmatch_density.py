"""The local density of a catalogue."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from skysift.coordinates.spherical import to_unit_vectors
from skysift.runs.crossmatch.density import estimate_density


def test_the_density_is_unbiased_at_the_centre_edge_and_corner_of_the_coverage():
    rng, ra, dec = np.random.default_rng(0), np.array([0.5, 0.5, 0.5, 0]), np.array([0.5, 0.03, 0, 0])
    trees = (KDTree(to_unit_vectors(*rng.uniform(0, 1, (2, 1000)))) for _ in range(400))
    densities = np.array([estimate_density(tree, ra, dec) for tree in trees]) * 3600**2
    assert densities.mean(axis=0) == pytest.approx([1000] * 4, rel=0.06)
    assert densities.std(axis=0).max() < 270


@pytest.mark.parametrize("step_deg", [0, 0.01])
@pytest.mark.parametrize("row_count", [1, 5, 100])
def test_coincident_or_collinear_rows_have_a_finite_density(row_count, step_deg):
    tree = KDTree(to_unit_vectors(10, step_deg * np.arange(row_count)))
    (density,) = estimate_density(tree, np.array([10.0]), np.array([0.0]))
    assert 0 < density < np.inf
