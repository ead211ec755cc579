"""Gaussian shapes as arrays whose last axis holds the covariance ``xx``, ``xy``, ``yy`` in square pixels."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skysift.coordinates.beam import PixelBeam
from skysift.measures.jit import compile_on_demand
from skysift.measures.resampling import FWHM_PER_SIGMA, Floats, Records


def make_covariance(major_pix: ArrayLike, minor_pix: ArrayLike, angle_deg: ArrayLike) -> Floats:
    """Convert the fields of a `PixelBeam`, or arrays of them."""
    major, minor, angle = np.square(major_pix), np.square(minor_pix), np.radians(angle_deg)
    mean, difference = (major + minor) / 2, (major - minor) / 2
    terms = (
        mean + difference * np.cos(2 * angle),
        difference * np.sin(2 * angle),
        mean - difference * np.cos(2 * angle),
    )
    return np.stack(terms, axis=-1) / FWHM_PER_SIGMA**2


@compile_on_demand
def compute_axes(xx: float, xy: float, yy: float) -> tuple[float, float]:
    """Return the greatest and the least standard deviation of a covariance."""
    mean, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    return math.sqrt(mean + spread), math.sqrt(mean - spread)


def to_pixel_beam(shape: Floats) -> PixelBeam:
    """Invert `make_covariance` for one shape."""
    xx, xy, yy = shape.tolist()
    major, minor = compute_axes(xx, xy, yy)
    is_elliptical = major**2 - minor**2 > 1e-9 * (xx + yy)
    angle_deg = math.degrees(math.atan2(2 * xy, xx - yy) / 2) % 180 if is_elliptical else 0.0
    return PixelBeam(FWHM_PER_SIGMA * major, FWHM_PER_SIGMA * minor, angle_deg)


def make_round_covariance(fwhm_pix: float) -> Floats:
    return np.array([1.0, 0.0, 1.0]) * (fwhm_pix / FWHM_PER_SIGMA) ** 2


def get_covariances(records: Records) -> Floats:
    """Return the ``xx``, ``xy`` and ``yy`` fields of records as one array."""
    shapes = np.empty((len(records), 3))
    shapes[:, 0], shapes[:, 1], shapes[:, 2] = records["xx"], records["xy"], records["yy"]
    return shapes


def compute_mean_fwhm(shape: Floats) -> Floats:
    """Return the geometric mean of the two axes."""
    return FWHM_PER_SIGMA * (shape[..., 0] * shape[..., 2] - shape[..., 1] ** 2) ** 0.25


@compile_on_demand
def compare_widths(xx: Any, xy: Any, yy: Any, beam_xx: Any, beam_xy: Any, beam_yy: Any) -> tuple[Any, Any]:
    """Return the least and the greatest ratio, over all directions, of a shape's width to a beam's."""
    determinant = beam_xx * beam_yy - beam_xy * beam_xy
    mean = (xx * beam_yy + yy * beam_xx - 2 * xy * beam_xy) / (2 * determinant)
    # Rounding can make either difference slightly negative.
    spread = abs(mean * mean - (xx * yy - xy * xy) / determinant) ** 0.5
    return (abs(mean - spread) + 1e-12) ** 0.5, (mean + spread) ** 0.5


def compute_relative_widths(shape: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Apply `compare_widths` to arrays of shapes."""
    return compare_widths(*(array[..., k] for array in (shape, reference) for k in range(3)))


def compute_shape_distance(shape: Floats, reference: Floats) -> Floats:
    """Return the greatest factor by which two shapes' widths differ in any direction."""
    narrowest, widest = compute_relative_widths(shape, reference)
    return np.maximum(widest, 1 / narrowest)
