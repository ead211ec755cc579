"""Noise as a radio image has it: correlated over a beam, and with an rms that varies across the image."""

import numpy as np
from numpy.typing import NDArray

from skysift.simulate.gaussians import BeamPix, compute_beam_covariance


def make_correlated_noise(
    shape: tuple[int, int], beam_pix: BeamPix, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Return white noise convolved with the beam, with an expected standard deviation of 1.

    Parameters
    ----------
    shape
        Rows and columns. The noise is periodic, so it can be tiled.
    beam_pix
        The beam's FWHM in pixels, or ``(major, minor, angle_deg)`` with the angle from +x towards +y.
    rng
        The source of randomness.
    """
    (xx, xy), (_, yy) = compute_beam_covariance(beam_pix).astype(np.float32)
    ky = np.fft.fftfreq(shape[0]).astype(np.float32)[:, None]
    kx = np.fft.fftfreq(shape[1]).astype(np.float32)
    response = np.exp(-2 * np.pi**2 * (xx * kx**2 + 2 * xy * kx * ky + yy * ky**2))
    response /= np.sqrt(np.mean(response**2, dtype=np.float64))
    spectrum = np.fft.rfft2(rng.standard_normal(shape, dtype=np.float32))
    spectrum *= response[:, : spectrum.shape[1]]
    return np.fft.irfft2(spectrum, shape).astype(np.float32, copy=False)


def make_rms_map(shape: tuple[int, int], contrast: float, rng: np.random.Generator) -> NDArray[np.float32]:
    """Return a smooth map from 1, at a point near the centre, to ``contrast`` in the far corner."""
    deep_y, deep_x = rng.uniform(0.35, 0.65, 2)
    y = np.linspace(-deep_y, 1 - deep_y, shape[0], dtype=np.float32)[:, None]
    x = np.linspace(-deep_x, 1 - deep_x, shape[1], dtype=np.float32)
    distance_squared = x**2 + y**2
    # The inverse of a Gaussian: what dividing by the primary beam does to the noise.
    return np.float32(contrast) ** (distance_squared / distance_squared.max())
