"""Checking a stated beam against an image, and measuring the beam where that fails.

The evidence is the noise's autocorrelation and the calibrators: bright, isolated peaks that one Gaussian
describes. The sky can make a source wider than the beam, but it can neither make one narrower nor widen
the noise's autocorrelation.
"""

import math

import numpy as np

from skysift.measures.estimation.background import estimate_background
from skysift.measures.estimation.covariance import (
    compute_mean_fwhm,
    compute_relative_widths,
    compute_shape_distance,
    get_covariances,
    make_round_covariance,
)
from skysift.measures.estimation.gaussian_fit import FREE_FIT, fit_free_gaussians
from skysift.measures.estimation.noise_correlation import estimate_noise_correlation
from skysift.measures.estimation.peaks import find_peaks
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import Floats, Mask, Records, Values

#: This many calibrators of one shape are evidence of a beam.
MIN_CALIBRATOR_COUNT = 4
#: No source that is this many times as wide as a plausible beam is a calibrator.
MAX_WIDTH = 2.6
#: Samples of fewer square beams than this hold too few calibrators to be worth the search.
_MIN_SEARCH_AREA = 900
#: The beam assumed, in pixels, when nothing in the image shows it.
_DEFAULT_FWHM_PIX = 3.0
#: The autocorrelation is as wide as the dirty beam, or √2 times that in a convolved image.
_CORRELATION_RANGE = (0.8, 1.8)


def fit_calibrators(values: Values, peaks: Records, start: Floats, max_width: float) -> Records:
    """Fit a free Gaussian to each peak, from the shape ``start``, and return the `FREE_FIT` records.

    A fit that grows to ``max_width`` times its start is abandoned.
    """
    fits = np.empty(len(peaks), FREE_FIT)
    fits["x"], fits["y"] = peaks["column"], peaks["row"]
    fits["amplitude"], fits["noise"] = peaks["amplitude"], peaks["noise"]
    fits["xx"], fits["xy"], fits["yy"] = start.T
    fit_free_gaussians(values, fits, max_width)
    return fits


def is_calibrator(fits: Records, parameters: StructureParameters) -> Mask:
    """Return which fits describe an isolated source. Bad pixels are under 1.2 pixels wide."""
    narrowest, _ = compute_relative_widths(get_covariances(fits), make_round_covariance(1.0))
    return (fits["misfit"] < parameters.gaussian_misfit) & (narrowest > 1.2)


def matches_correlation(shape: Floats, correlation: Floats) -> Mask:
    """Return whether a beam of this shape could give the noise this autocorrelation."""
    narrowest, widest = compute_relative_widths(correlation, shape)
    return (narrowest > _CORRELATION_RANGE[0]) & (widest < _CORRELATION_RANGE[1])


def validate_or_estimate_beam(
    samples: Values, stated: Floats | None, has_sky: bool, parameters: StructureParameters
) -> Floats:
    """Return ``stated`` itself if the normalised samples confirm it, and otherwise their beam."""
    correlation = estimate_noise_correlation(samples) if has_sky else None
    is_plausible = stated is not None and _is_plausible(stated, correlation, samples.shape[1:], parameters)
    if stated is not None and is_plausible:
        if not has_sky or samples.size < _MIN_SEARCH_AREA * compute_mean_fwhm(stated) ** 2:
            return stated
        shapes = _fit_sample_calibrators(samples, stated, MAX_WIDTH, has_sky, parameters)
        observed = _select_sharpest(shapes, parameters)
        if len(observed) < MIN_CALIBRATOR_COUNT:
            return stated
        beam = np.median(observed, axis=0)
        narrowest, widest = compute_relative_widths(beam, stated)
        is_confirmed = correlation is not None and matches_correlation(beam, correlation)
        is_too_wide = narrowest * parameters.beam_tolerance**2 < 1 and (correlation is None or is_confirmed)
        return beam if is_too_wide or (widest > parameters.beam_tolerance and is_confirmed) else stated

    start = make_round_covariance(_DEFAULT_FWHM_PIX) if correlation is None else correlation
    observed = _select_sharpest(
        _fit_sample_calibrators(samples, start, 16.0, has_sky, parameters), parameters
    )
    if not len(observed):
        return start
    beam = np.median(observed, axis=0)
    if stated is not None and compute_shape_distance(beam, stated) < parameters.beam_tolerance:
        return stated
    if correlation is not None:
        is_shared = len(observed) >= MIN_CALIBRATOR_COUNT
        is_resolved = compute_relative_widths(beam, correlation)[1] > parameters.beam_tolerance ** (
            1 + is_shared
        )
        return correlation if is_resolved else beam
    if len(observed) >= MIN_CALIBRATOR_COUNT:
        return beam
    # A few sources may be resolved, but hardly along both axes.
    return make_round_covariance(float(compute_relative_widths(beam, make_round_covariance(1.0))[0]))


def _is_plausible(
    stated: Floats, correlation: Floats | None, shape: tuple[int, ...], parameters: StructureParameters
) -> bool:
    fwhm = float(compute_mean_fwhm(stated))
    if correlation is None:
        return 1 <= fwhm < max(max(shape) / 3, 12)
    return abs(math.log(fwhm / compute_mean_fwhm(correlation))) < math.log(parameters.correlation_tolerance)


def _fit_sample_calibrators(
    samples: Values, start: Floats, max_width: float, has_sky: bool, parameters: StructureParameters
) -> Floats:
    fwhm, found = float(compute_mean_fwhm(start)), []
    for values in samples:
        ones = np.ones(values.shape, np.float32)
        if has_sky:
            cy, cx = ((side - 1) / 2 for side in values.shape)
            values = values - estimate_background(values, cy, cx, 2 * fwhm, 1.0, parameters)[0]
        peaks = find_peaks(values, 0 * ones, ones, parameters.calibrator_snr, math.ceil(2 * fwhm))
        fits = fit_calibrators(values, peaks, start, max_width)
        found.append(get_covariances(fits[is_calibrator(fits, parameters)]))
    return np.concatenate(found)


def _select_sharpest(shapes: Floats, parameters: StructureParameters) -> Floats:
    """Return the shapes that are about as narrow as the narrowest: unresolved sources are all alike."""
    if not len(shapes):
        return shapes
    widths = compute_mean_fwhm(shapes)
    reference = np.quantile(widths, 0.25, method="lower")
    is_alike = np.abs(np.log(widths / reference)) < math.log(parameters.beam_tolerance) / 2
    return shapes[is_alike] if is_alike.mean() > 1 / 3 else shapes[[widths.argmin()]]
