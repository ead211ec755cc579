"""Skies of plain shapes whose flux and size are known exactly, for checking photometry."""

import math
from dataclasses import replace

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.simulate.gaussians import BeamPix, compute_beam_covariance, to_pixel_beam
from skysift.simulate.morphologies import add_stamp
from skysift.simulate.sky import SimulatedSky, simulate_sky

SHAPES = ("disc", "ring", "double", "bar")
#: A shape is drawn with this many samples along each side of a pixel.
_OVERSAMPLING = 3
#: The side of each shape's square of sky, over the largest size.
_SPACING = 2.0
#: One point source of 5σ or more in this many square beams, about as in a deep survey.
_SQUARE_BEAMS_PER_POINT = 400


def simulate_standards(
    side_count: int,
    *,
    seed: int,
    beam_pix: BeamPix = 3.0,
    size_beams: tuple[float, float] = (8.0, 30.0),
    peak_snr: tuple[float, float] = (2.0, 30.0),
) -> SimulatedSky:
    """Simulate a grid of ``side_count`` × ``side_count`` uniform shapes, with points around and on them.

    ``size_beams`` and ``peak_snr`` are sampled evenly in the logarithm. The ``truth`` table lists only the
    shapes: ``kind``, ``x``, ``y``, ``size`` (pixels, before the beam), ``position_angle`` (degrees), ``flux``
    (Jy) and ``peak_snr``.
    """
    fwhm_pix, rng = to_pixel_beam(beam_pix).mean_fwhm_pix, np.random.default_rng([seed, 1])
    spacing_pix = round(_SPACING * size_beams[1] * fwhm_pix)
    side = side_count * spacing_pix
    point_count = round((side / fwhm_pix) ** 2 / _SQUARE_BEAMS_PER_POINT)
    sky = simulate_sky((side, side), seed=seed, beam_pix=beam_pix, n_points=point_count)
    beam_area = 2 * math.pi * math.sqrt(np.linalg.det(compute_beam_covariance(beam_pix)))
    rows = []
    for index in range(side_count**2):
        kind, angle_deg = SHAPES[index % len(SHAPES)], rng.uniform(0, 180)
        size, snr = (math.exp(rng.uniform(*np.log(limits))) for limits in (size_beams, peak_snr))
        x, y = (round((cell + rng.uniform(0.45, 0.55)) * spacing_pix) for cell in divmod(index, side_count))
        stamp = _render_shape(kind, size * fwhm_pix, angle_deg, beam_pix, rng) * snr * sky.noise[y, x]
        add_stamp(sky.pixels, stamp, x, y)
        rows.append((kind, x, y, size * fwhm_pix, angle_deg, stamp.sum() / beam_area, snr))
    names = ("kind", "x", "y", "size", "position_angle", "flux", "peak_snr")
    return replace(sky, truth=Table(rows=rows, names=names))


def _render_shape(
    kind: str, size_pix: float, angle_deg: float, beam_pix: BeamPix, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return a stamp of peak 1: a shape whose largest size is ``size_pix``, convolved with the beam."""
    half_width = math.ceil(size_pix / 2 + 3 * to_pixel_beam(beam_pix).major_pix)
    side = 2 * half_width + 1
    offsets = ((np.arange(side * _OVERSAMPLING) + 0.5) / _OVERSAMPLING - side / 2) / (size_pix / 2)
    # The real part lies along the position angle, which runs from +y towards -x.
    positions = (offsets[:, None] - 1j * offsets) * np.exp(-1j * math.radians(angle_deg))
    along, across, width = abs(positions.real), positions.imag, rng.uniform(0.2, 0.4)
    match kind:
        case "disc":
            is_inside = abs(positions) < 1
        case "ring":
            is_inside = (abs(positions) < 1) & (abs(positions) > 1 - width)
        case "double":
            is_inside = np.hypot(along - 1 + width, across) < width
        case _:
            is_inside = np.hypot(np.maximum(along - 1 + width / 1.5, 0), across) < width / 1.5
    coverage = is_inside.reshape(side, _OVERSAMPLING, side, _OVERSAMPLING).mean(axis=(1, 3))
    (xx, xy), (_, yy) = compute_beam_covariance(beam_pix)
    ky, kx = np.fft.fftfreq(side)[:, None], np.fft.fftfreq(side)
    response = np.exp(-2 * np.pi**2 * (xx * kx**2 + 2 * xy * kx * ky + yy * ky**2))
    stamp = np.fft.ifft2(np.fft.fft2(coverage) * response).real
    return stamp / stamp.max()
