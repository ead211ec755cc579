"""Whole simulated mosaics, with a table of their sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from numpy.random import Generator
from numpy.typing import NDArray

from skysift.errors import SkysiftError
from skysift.simulate.gaussians import BeamPix, add_gaussians, make_gaussians, to_pixel_beam
from skysift.simulate.morphologies import COMPLEX_KINDS, add_stamp, render_source
from skysift.simulate.noise import make_correlated_noise, make_rms_map
from skysift.simulate.positions import sample_disjoint_positions

#: The value of a simulated image's OBJECT keyword.
OBJECT = "skysift simulated sky"
# Counts of radio sources fall roughly as this power of their brightness.
_COUNT_SLOPE = -0.7
# Rings and diffuse patches have no compact part, so real ones peak far lower than jets and hot spots do.
_PEAK_FRACTION = {"ring": 0.3, "diffuse": 0.3}
# The empty margin round each complex source, which keeps matches to it unambiguous.
_CLEARANCE_BEAMS = 4.0


@dataclass(frozen=True)
class SimulatedSky:
    """A simulated mosaic.

    Attributes
    ----------
    pixels
        The image, in Jy/beam.
    noise
        The true standard deviation of the noise at each pixel.
    truth
        One row per source, complex ones first: ``name``, ``kind``, 0-based ``x`` and ``y``, ICRS ``ra``
        and ``dec``, the diameter as ``size`` (pixels) and ``size_arcsec``, and ``peak_snr``.
    header
        The WCS, beam, unit and frequency.
    """

    pixels: NDArray[np.float32]
    noise: NDArray[np.float32]
    truth: Table
    header: fits.Header

    def hdu(self) -> fits.PrimaryHDU:
        """Return the image as a FITS HDU."""
        return fits.PrimaryHDU(self.pixels, self.header.copy())


def simulate_sky(
    shape: tuple[int, int],
    *,
    seed: int,
    beam_pix: BeamPix = 3.0,
    noise: float = 1.5e-4,
    noise_contrast: float = 1.0,
    n_points: int = 0,
    n_complex: int = 0,
    kinds: Sequence[str] = COMPLEX_KINDS,
    size_beams: tuple[float, float] = (7.0, 20.0),
    peak_snr: tuple[float, float] = (15.0, 80.0),
    point_snr: tuple[float, float] = (5.0, 1000.0),
    pixel_arcsec: float = 1.8,
    centre: tuple[float, float] = (150.0, 30.0),
) -> SimulatedSky:
    """Simulate a radio mosaic.

    The same seed gives the same sources at any sampling, if ``shape`` grows in step with ``beam_pix``.

    Parameters
    ----------
    shape
        Rows and columns.
    seed
        Fixes the sources and the noise.
    beam_pix
        The beam's FWHM in pixels, or ``(major, minor, angle_deg)`` with the angle from +x towards +y.
    noise
        The standard deviation of the noise, in Jy/beam, where the image is deepest.
    noise_contrast
        How many times higher the noise is in the shallowest corner.
    n_points, n_complex
        How many sources of each class. Points may fall beside each other, but not on a complex source.
    kinds
        The shapes of the complex sources, used in turn.
    size_beams, peak_snr
        Ranges of the complex sources' extent, and of their peak over the local noise. Both are sampled
        evenly in the logarithm. Rings and diffuse patches get 0.3 of that peak.
    point_snr
        The range of the points' peak over the local noise. Most are faint.
    pixel_arcsec, centre
        The pixel scale, and the ICRS position of the middle of the image in degrees.

    Examples
    --------
    >>> sky = simulate_sky((300, 400), seed=1, n_points=20, n_complex=2)
    >>> sky.truth["kind"][:3].tolist()
    ['double', 'jet', 'point']
    """
    noise_rng, rms_rng, rng = np.random.default_rng(seed).spawn(3)
    rms_map = noise * make_rms_map(shape, noise_contrast, rms_rng)
    pixels = make_correlated_noise(shape, beam_pix, noise_rng) * rms_map

    fwhm_pix = to_pixel_beam(beam_pix).mean_fwhm_pix
    kind = [*islice(cycle(kinds), n_complex), *["point"] * n_points]
    sizes = np.r_[_sample_log_uniform(rng, size_beams, n_complex), np.zeros(n_points)]
    snr = np.r_[_sample_log_uniform(rng, peak_snr, n_complex), _sample_point_snr(rng, point_snr, n_points)]
    snr *= [_PEAK_FRACTION.get(name, 1) for name in kind]
    x, y = _sample_positions(rng, shape, fwhm_pix, sizes[:n_complex], n_points)
    columns, rows = np.rint([x, y]).astype(int)
    peaks = snr * rms_map[rows, columns]

    for i in range(n_complex):
        stamp = render_source(kind[i], sizes[i], beam_pix, rng, offset=(x[i] - columns[i], y[i] - rows[i]))
        add_stamp(pixels, peaks[i] * stamp, columns[i], rows[i])
    add_gaussians(pixels, make_gaussians(x + 1j * y, 0, peaks)[n_complex:], beam_pix)

    header = _make_header(shape, beam_pix, pixel_arcsec, centre)
    return SimulatedSky(
        pixels, rms_map, _make_truth_table(header, kind, x, y, np.maximum(sizes, 1) * fwhm_pix, snr), header
    )


def _sample_log_uniform(rng: Generator, limits: tuple[float, float], count: int) -> NDArray[np.float64]:
    return np.exp(rng.uniform(np.log(limits[0]), np.log(limits[1]), count))


def _sample_point_snr(rng: Generator, limits: tuple[float, float], count: int) -> NDArray[np.float64]:
    faintest, brightest = limits
    return rng.uniform(brightest**_COUNT_SLOPE, faintest**_COUNT_SLOPE, count) ** (1 / _COUNT_SLOPE)


def _sample_positions(
    rng: Generator, shape: tuple[int, int], fwhm_pix: float, sizes: NDArray[np.float64], n_points: int
) -> NDArray[np.float64]:
    """Return the x and y of the complex sources, then of the points. They scale with the beam."""
    extent = np.array(shape[::-1]) / fwhm_pix
    radii = sizes / 2 + _CLEARANCE_BEAMS
    centres = sample_disjoint_positions(rng, extent, radii)
    points = np.empty((0, 2))
    if np.isnan(centres).any():
        raise SkysiftError(
            f"{len(sizes)} complex sources do not fit in {shape} pixels: lower `n_complex` or `size_beams`"
        )
    while len(points) < n_points:
        samples = rng.uniform(0, extent, (n_points, 2))
        for centre, radius in zip(centres, radii, strict=True):
            samples = samples[np.hypot(*(samples - centre).T) > radius]
        points = np.vstack([points, samples])
    return np.vstack([centres, points[:n_points]]).T * fwhm_pix - 0.5


def _make_header(
    shape: tuple[int, int], beam_pix: BeamPix, pixel_arcsec: float, centre: tuple[float, float]
) -> fits.Header:
    major, minor, angle_deg = to_pixel_beam(beam_pix)
    pixel_deg = pixel_arcsec / 3600
    cards = {
        "OBJECT": OBJECT,
        "BUNIT": "Jy/beam",
        "CTYPE1": "RA---SIN",
        "CTYPE2": "DEC--SIN",
        "CRVAL1": centre[0],
        "CRVAL2": centre[1],
        "CRPIX1": (shape[1] + 1) / 2,
        "CRPIX2": (shape[0] + 1) / 2,
        "CDELT1": -pixel_deg,
        "CDELT2": pixel_deg,
        "CUNIT1": "deg",
        "CUNIT2": "deg",
        "RADESYS": "ICRS",
        "BMAJ": major * pixel_deg,
        "BMIN": minor * pixel_deg,
        "BPA": angle_deg % 180 - 90.0,  # from north, which is +y, through east, which is -x
        "RESTFREQ": 1.4e9,  # source finders ask for one
    }
    return fits.Header(cards)


def _make_truth_table(
    header: fits.Header,
    kind: list[str],
    x: NDArray[np.float64],
    y: NDArray[np.float64],
    size: NDArray[np.float64],
    snr: NDArray[np.float64],
) -> Table:
    ra, dec = WCS(header, fix=False).pixel_to_world_values(x, y)
    columns = {
        "name": np.array([f"{name}-{number}" for number, name in enumerate(kind, 1)], dtype=str),
        "kind": np.array(kind, dtype=str),
        "x": x,
        "y": y,
        "ra": ra,
        "dec": dec,
        "size": size,
        "size_arcsec": size * header["CDELT2"] * 3600,
        "peak_snr": snr,
    }
    units = {"x": "pix", "y": "pix", "ra": "deg", "dec": "deg", "size": "pix", "size_arcsec": "arcsec"}
    return Table(columns, units=units)
