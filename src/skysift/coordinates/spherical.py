"""Geometry on the sphere, on plain arrays. All angles are in degrees."""

import erfa
import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.spatial import KDTree

from skysift.array_types import Floats


def to_unit_vectors(ra: ArrayLike, dec: ArrayLike) -> Floats:
    """Convert positions to Cartesian unit vectors, along a new last axis."""
    return erfa.ufunc.s2c(np.radians(ra, dtype=float), np.radians(dec, dtype=float))


def from_vectors(vectors: Floats) -> tuple[Floats, Floats]:
    """Convert vectors of any length to RA, from 0 up to 360, and Dec."""
    longitude, latitude = erfa.ufunc.c2s(vectors)
    # Adding 360 first keeps a tiny negative angle from rounding to 360.
    return (np.degrees(longitude) + 360) % 360, np.degrees(latitude)


def compute_separation_deg(ra1: ArrayLike, dec1: ArrayLike, ra2: ArrayLike, dec2: ArrayLike) -> Floats:
    """Compute the angle between positions, which broadcast together.

    >>> round(float(compute_separation_deg(359.5, 0, 0.5, 0)), 9)
    1.0
    """
    return np.degrees(erfa.ufunc.sepp(to_unit_vectors(ra1, dec1), to_unit_vectors(ra2, dec2)))


def match_nearest(
    ra: ArrayLike, dec: ArrayLike, reference_ra: ArrayLike, reference_dec: ArrayLike
) -> tuple[NDArray[np.intp], Floats]:
    """Return, for each position, the index of the nearest reference position and the angle to it.

    Where a position is NaN, or there is no reference position, the index is -1 and the angle infinite.
    """
    points = to_unit_vectors(ra, dec).reshape(-1, 3)
    references = to_unit_vectors(reference_ra, reference_dec).reshape(-1, 3)
    is_finite, finite_indices = np.isfinite(points[:, 0]), np.flatnonzero(np.isfinite(references[:, 0]))
    indices, angles = np.full(len(points), -1), np.full(len(points), np.inf)
    if finite_indices.size:
        _, nearest = KDTree(references[finite_indices], balanced_tree=False).query(points[is_finite])
        indices[is_finite] = finite_indices[nearest]
        angles[is_finite] = np.degrees(erfa.ufunc.sepp(points[is_finite], references[indices[is_finite]]))
    return indices, angles


def format_iau_names(ra: ArrayLike, dec: ArrayLike) -> list[str]:
    """Format IAU-style names, which truncate where Astropy's formats round; "" where a position is NaN.

    >>> format_iau_names([233.84242, float("nan")], [-0.37999, 0])
    ['J153522.1-002247', '']
    """
    ra, dec = np.atleast_1d(np.asarray(ra, float), np.asarray(dec, float))
    is_finite = np.isfinite(ra) & np.isfinite(dec)
    # The offset keeps rounding error from lowering the last digit of an exact value.
    tenths = (np.where(is_finite, ra, 0) % 360 * 2400 + 1e-6).astype(np.int64) % 864_000
    arcsec = (np.abs(np.where(is_finite, dec, 0)) * 3600 + 1e-6).astype(np.int64)
    signs = np.where(dec < 0, "-", "+")
    columns = is_finite, _to_sexagesimal(tenths // 10), tenths % 10, signs, _to_sexagesimal(arcsec)
    return [
        f"J{hms:06d}.{tenth}{sign}{dms:06d}" if has_position else ""
        for has_position, hms, tenth, sign, dms in zip(*(column.tolist() for column in columns), strict=True)
    ]


def _to_sexagesimal(seconds: NDArray[np.int64]) -> NDArray[np.int64]:
    return seconds // 3600 * 10_000 + seconds // 60 % 60 * 100 + seconds % 60
