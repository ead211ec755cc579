"""Sums of circular Gaussians convolved with a Gaussian beam.

The convolution is analytic, by adding covariances, so a source is exact at any sampling.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysift.coordinates.beam import PixelBeam

#: A FWHM in pixels, or ``(major, minor, angle_deg)`` with the angle from +x towards +y.
type BeamPix = float | tuple[float, float, float]
type Gaussians = NDArray[np.void]

#: A circular Gaussian: its centre as x + iy, its standard deviation and its total flux.
GAUSSIAN = np.dtype([("position", np.complex128), ("sigma", np.float64), ("flux", np.float64)])
FWHM_PER_SIGMA = float(np.sqrt(8 * np.log(2)))
# A Gaussian has fallen below a millionth of its peak this many standard deviations out.
_TRUNCATION_SIGMAS = 5.5


def make_gaussians(position: ArrayLike, sigma: ArrayLike, flux: ArrayLike) -> Gaussians:
    """Return one `GAUSSIAN` for each position."""
    gaussians = np.empty(np.shape(position), GAUSSIAN)
    gaussians["position"], gaussians["sigma"], gaussians["flux"] = position, sigma, flux
    return gaussians


def to_pixel_beam(beam_pix: BeamPix) -> PixelBeam:
    """Convert the simulator's ``beam_pix`` argument to a `PixelBeam`."""
    return PixelBeam(*beam_pix) if isinstance(beam_pix, tuple) else PixelBeam(beam_pix, beam_pix)


def compute_beam_covariance(beam_pix: BeamPix) -> NDArray[np.float64]:
    """Return a beam's covariance matrix over ``(x, y)``, in square pixels."""
    major, minor, angle_deg = to_pixel_beam(beam_pix)
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    axes = np.array([[cos, -sin], [sin, cos]]) * [major, minor] / FWHM_PER_SIGMA
    return axes @ axes.T


def compute_truncation_radius(gaussians: Gaussians, beam_pix: BeamPix) -> NDArray[np.float64]:
    """Return the radius in pixels beyond which each Gaussian is negligible."""
    return _TRUNCATION_SIGMAS * np.hypot(
        gaussians["sigma"], to_pixel_beam(beam_pix).major_pix / FWHM_PER_SIGMA
    )


def add_gaussians(pixels: NDArray[Any], gaussians: Gaussians, beam_pix: BeamPix) -> None:
    """Add Gaussians, given in pixels, to an image in flux per beam: a point peaks at its flux."""
    (beam_xx, xy), (_, beam_yy) = compute_beam_covariance(beam_pix)
    radii = compute_truncation_radius(gaussians, beam_pix)
    for (position, sigma, flux), radius in zip(gaussians.tolist(), radii, strict=True):
        x, y = position.real, position.imag
        rows = _get_clipped_slice(y, radius, pixels.shape[0])
        columns = _get_clipped_slice(x, radius, pixels.shape[1])
        dy, dx = np.arange(rows.start, rows.stop)[:, None] - y, np.arange(columns.start, columns.stop) - x
        xx, yy = beam_xx + sigma**2, beam_yy + sigma**2
        determinant = xx * yy - xy**2
        peak = flux * np.sqrt((beam_xx * beam_yy - xy**2) / determinant)
        pixels[rows, columns] += peak * np.exp((xy * dx * dy - (yy * dx**2 + xx * dy**2) / 2) / determinant)


def _get_clipped_slice(centre: float, radius: float, length: int) -> slice:
    return slice(*(min(max(edge, 0), length) for edge in (int(centre - radius), int(centre + radius) + 2)))
