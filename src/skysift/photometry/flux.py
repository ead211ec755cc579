"""An object's flux, as a sum of its samples, with the error from the noise and from the background."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skysift.measures.estimation.covariance import compare_widths
from skysift.measures.structure.objects.records import ObjectImage
from skysift.photometry.aperture import ApertureSums

#: The image's zero level is a median, with this multiple of a mean's variance, of at most this many pixels.
_LEVEL_VARIANCE_RATIO, _MAX_LEVEL_PIXELS = 2.0, 768**2
#: The choice of aperture is uncertain by this fraction of the flux that lies outside the outline.
_APERTURE_ERROR_FRACTION = 0.3
#: A Gaussian fit replaces the aperture if their sums agree within this many standard deviations.
_AGREEMENT_SNR = 2.5
#: A Gaussian of more beam areas than this is no more precise than the aperture.
_MAX_FIT_BEAM_COUNT = 4.0
#: A source is resolved if the logarithm of its major axis over the beam's, times its signal-to-noise ratio,
#: exceeds this. Noise does that to about one point source in twenty.
_RESOLVED_WIDTH_SNR = 2.6
#: The error of a fitted peak over the noise, and that of a fitted integral over the noise of a sum across the
#: Gaussian's effective area. Both are from simulations; compare Condon (1997, PASP 109, 166).
_POINT_ERROR, _GAUSSIAN_ERROR = 1.05, 1.8


class SampleSum(NamedTuple):
    """A flux and its 1σ error, in the unit of `ObjectImage.values` times samples."""

    total: float
    error: float
    is_unresolved: bool = False


def measure_flux(image: ObjectImage, sums: ApertureSums) -> SampleSum:
    """Return the result of `sum_aperture`, or the integral of the Gaussian fit of a compact source."""
    total, outline_total, variance, count, correlation_area = sums
    level_count = min(math.prod(image.model.shape), _MAX_LEVEL_PIXELS) / image.step**2
    level_variance = _LEVEL_VARIANCE_RATIO / level_count + image.level_variance
    variance += (count * image.noise) ** 2 * correlation_area * level_variance
    levels = image.model.levels
    if not levels.has_sky and levels.floor == -math.inf:
        # Emission fills a tight crop, so its lowest pixels are part of the source, and 0 is the background.
        return SampleSum(total + count * levels.zero / levels.noise, math.sqrt(variance))
    fitted = _integrate_fit(image, correlation_area)
    if fitted and abs(fitted.total - total) < _AGREEMENT_SNR * math.sqrt(variance):
        return fitted
    return SampleSum(total, math.sqrt(variance + (_APERTURE_ERROR_FRACTION * (total - outline_total)) ** 2))


def _integrate_fit(image: ObjectImage, correlation_area: float) -> SampleSum | None:
    """Return the flux of the Gaussian fit, or None if the source is not compact."""
    fit, scale = image.fit, image.step**2
    snr, shape = float(fit["amplitude"]), (float(fit["xx"]), float(fit["xy"]), float(fit["yy"]))
    # `image.beam` is chosen to suit the fit, so a flux from its area would be biased high.
    nominal = image.model.beam.get_covariances(np.array([fit["x"]]), np.array([fit["y"]]))[0].tolist()
    area, beam_area = _compute_area(shape) / scale, _compute_area(nominal) / scale
    if snr <= 0 or area > _MAX_FIT_BEAM_COUNT * beam_area:
        return None
    if not _is_resolved(shape, nominal, snr):
        return SampleSum(snr * image.noise * beam_area, _POINT_ERROR * image.noise * beam_area, True)
    error = _GAUSSIAN_ERROR * image.noise * math.sqrt(area * correlation_area)
    return SampleSum(snr * image.noise * area, error, not _is_resolved(shape, image.beam.tolist(), snr))


def _compute_area(shape: Sequence[float]) -> float:
    """Return the integral of a Gaussian of unit height with the covariance ``shape``."""
    xx, xy, yy = shape
    return 2 * math.pi * math.sqrt(xx * yy - xy * xy)


def _is_resolved(shape: Sequence[float], beam: Sequence[float], snr: float) -> bool:
    """Return whether a fitted covariance exceeds the beam's significantly, in any direction."""
    return snr * math.log(compare_widths(*shape, *beam)[1]) > _RESOLVED_WIDTH_SNR
