"""The local density of a catalogue whose coverage is unknown."""

import erfa
import numpy as np
lazy from scipy.spatial import KDTree

from skysift.array_types import Floats
from skysift.coordinates.spherical import to_unit_vectors
from skysift.runs.crossmatch.shapes import DIRECTIONS, compute_hull_areas

ARCSEC_PER_RADIAN = np.degrees(3600.0)
#: This many neighbours give the density with a relative error of about a quarter.
NEIGHBOUR_COUNT = 32
#: A catalogue with fewer rows than that is taken to cover at least this radius.
MIN_SPARSE_RADIUS_ARCSEC = 600
#: Bounds on the ratio of the hull's density to the disc's, for rows that coincide or are collinear.
_MIN_DENSITY_RATIO, _MAX_DENSITY_RATIO = 0.25, 8


def estimate_density(tree: KDTree, ra: Floats, dec: Floats) -> Floats:
    """Return the rows per square arcsecond round each position. ``tree`` holds the rows' unit vectors.

    The disc that holds the nearest rows can extend beyond the catalogue's coverage, but their convex hull
    does not. Given the hull of a Poisson process, the count strictly inside it is Poisson, so that count over
    the hull's area is unbiased at an edge or corner too.
    """
    count, vectors = min(NEIGHBOUR_COUNT, tree.n), to_unit_vectors(ra, dec)
    chords, indices = tree.query(vectors, range(1, count + 1))
    radii = chords * ARCSEC_PER_RADIAN
    min_radius = MIN_SPARSE_RADIUS_ARCSEC if count < NEIGHBOUR_COUNT else 1
    # For a Poisson process, one less than the count is unbiased. A cap's area is π chord².
    disc_density = max(count - 1, 1) / np.pi / np.maximum(radii[:, -1], min_radius) ** 2
    if count < NEIGHBOUR_COUNT:
        return disc_density

    # An equal-area projection. The farthest row only defines the disc.
    angles = erfa.ufunc.pap(vectors[:, None], tree.data[indices[:, :-1]])
    x, y = radii[:, :-1] * np.cos(angles), radii[:, :-1] * np.sin(angles)
    hulls, is_interior = np.empty((len(x), len(DIRECTIONS))), np.ones(x.shape, bool)
    for index, direction in enumerate(DIRECTIONS):
        extents = x * direction.real + y * direction.imag
        hulls[:, index] = extents.max(axis=1)
        is_interior &= extents < hulls[:, index, None]
    density = is_interior.sum(axis=1) / np.maximum(compute_hull_areas(hulls), 1)
    return density.clip(_MIN_DENSITY_RATIO * disc_density, _MAX_DENSITY_RATIO * disc_density)
