"""The sum of an object's pixels in an aperture that grows from its outline until the sum converges."""

import math

import numpy as np
from numpy.typing import NDArray

from skysift.measures.jit import compile_helper
from skysift.measures.resampling import FWHM_PER_SIGMA, Mask, Values, smooth_and_decimate
from skysift.measures.structure.objects.records import Territory

#: A Gaussian's ``xx``, ``xy`` and ``yy``, in square samples.
type Covariance = tuple[float, float, float]
type ApertureSums = tuple[float, float, float, float, float]

#: Distances are integers, in these units per beam FWHM, so that rounding is the same in a flipped image.
_UNITS_PER_BEAM = 1024
#: The aperture grows by annuli of half a beam, up to this count.
_ANNULUS_UNITS, _MAX_ANNULUS_COUNT = _UNITS_PER_BEAM // 2, 12
#: These annuli are always included: they hold the beam's wings, and the noise that the outline deselected.
_MIN_ANNULUS_COUNT = 2
#: The sum has converged when the next beam's width adds less than this many standard deviations.
_CONVERGENCE_SNR = 1.5
#: A sample that deviates by more is no sample of the noise.
_MAX_SKY_SNR = 4.0
#: The noise's correlation area over the beam's area is 1 for a dirty beam and 2 for convolved white noise.
#: The prior has the weight of this many beam areas of empty sky.
_PRIOR_AREA_RATIO, _PRIOR_BEAM_COUNT = 1.7, 10.0
#: The noise of wide sums is measured after smoothing with a standard deviation of this fraction of the root
#: of the aperture's area, and of at least this many beams.
_WIDE_SIGMA_FRACTION, _MIN_WIDE_SIGMA = 0.2, 1.0


@compile_helper
def _measure_step(beam: Covariance, dx: int, dy: int) -> float:
    """Return the squared length of an offset, in the beam's standard deviations."""
    xx, xy, yy = beam
    return (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (xx * yy - xy * xy)


@compile_helper
def _compute_distances(mask: Mask, beam: Covariance) -> NDArray[np.int32]:
    """Return the chamfer distance from ``mask`` in the beam's metric, with a border of one sample."""
    height, width = mask.shape
    scale, one = _UNITS_PER_BEAM / FWHM_PER_SIGMA, min(height, 1)
    across = int(scale * math.sqrt(_measure_step(beam, one, one - 1)) + 0.5)
    down = int(scale * math.sqrt(_measure_step(beam, one - 1, one)) + 0.5)
    rising = int(scale * math.sqrt(_measure_step(beam, one, one)) + 0.5)
    falling = int(scale * math.sqrt(_measure_step(beam, -one, one)) + 0.5)
    distances = np.empty((height + 2, width + 2), np.int32)
    for j in range(height + 2):
        for i in range(width + 2):
            distances[j, i] = 0 if 0 < j <= height and 0 < i <= width and mask[j - 1, i - 1] else 2**30
    for sign in range(1, -2, -2):
        for row in range(height):
            j = row + 1 if sign > 0 else height - row
            line, previous = distances[j], distances[j - sign]
            for column in range(width):
                i = column + 1 if sign > 0 else width - column
                straight = min(line[i - sign] + across, previous[i] + down)
                diagonal = min(previous[i - sign] + rising, previous[i + sign] + falling)
                line[i] = min(line[i], min(straight, diagonal))
    return distances


@compile_helper
def _estimate_correlation_area(
    values: Values, territory: NDArray[np.uint8], noise: float, beam: Covariance
) -> float:
    """Return the integral of the noise's autocorrelation, in samples, from pairs of free samples."""
    xx, xy, yy = beam
    height, width = values.shape
    beam_area, limit = 2 * math.pi * math.sqrt(xx * yy - xy * xy), _MAX_SKY_SNR * noise
    log_ratio = weight = 0.0
    for axis in range(2):
        lag = max(int(1.4 / math.sqrt(_measure_step(beam, 1 - axis, axis)) + 0.5), 1)
        dx, dy, count, product, power = lag * (1 - axis), lag * axis, 0, 0.0, 0.0
        for j in range(height - dy):
            for i in range(width - dx):
                first, second = values[j, i], values[j + dy, i + dx]
                is_free = territory[j, i] == Territory.FREE and territory[j + dy, i + dx] == Territory.FREE
                if is_free and abs(first) < limit and abs(second) < limit:
                    count, product = count + 1, product + first * second
                    power += (first * first + second * second) / 2
        if power > 0:
            correlation = min(max(product / power, 1e-6), 0.99)
            ratio = min(-_measure_step(beam, dx, dy) / (2 * math.log(correlation)), 3.0)
            log_ratio, weight = log_ratio + count * math.log(ratio) / 2, weight + count / 2
    prior_weight = _PRIOR_BEAM_COUNT * beam_area
    log_ratio = (log_ratio + prior_weight * math.log(_PRIOR_AREA_RATIO)) / (weight + prior_weight)
    return max(beam_area * math.exp(log_ratio), 1.0)


@compile_helper
def _estimate_excess_variance(sky: Values, sky_count: int, noise: float, area: float, sigma: float) -> float:
    """Return the variance of ``sky``, smoothed by ``sigma``, over what the correlation ``area`` predicts.

    Stripes, bowls and faint sources raise it above 1. ``sky`` is 0 except in ``sky_count`` samples.
    """
    step = max(int(sigma + 0.01), 1)
    smoothed = smooth_and_decimate(sky, (sky.shape[0] - 1) / 2, (sky.shape[1] - 1) / 2, step, sigma)[0]
    power = 0.0
    for j in range(smoothed.shape[0]):
        for i in range(smoothed.shape[1]):
            power += smoothed[j, i] * smoothed[j, i] * step * step
    window_area = 4 * math.pi * sigma * sigma + area
    # The prior, of no excess, has the weight of one independent sample.
    return max((power * window_area / (noise * noise * area) + window_area) / (sky_count + window_area), 1.0)


@compile_helper
def sum_aperture(
    values: Values, mask: Mask, territory: NDArray[np.uint8], noise: float, beam: Covariance
) -> ApertureSums:
    """Return the converged sum, the outline's, the first's variance and count, and the correlation area.

    The aperture excludes blank samples and the territory of other extended objects.
    """
    distances = _compute_distances(mask, beam)
    sums, counts = np.zeros(_MAX_ANNULUS_COUNT + 2), np.zeros(_MAX_ANNULUS_COUNT + 2)
    for j in range(mask.shape[0]):
        for i in range(mask.shape[1]):
            annulus = (distances[j + 1, i + 1] + _ANNULUS_UNITS - 1) // _ANNULUS_UNITS
            is_usable = territory[j, i] != Territory.OTHER and values[j, i] == values[j, i]
            if is_usable and annulus < len(sums):
                sums[annulus], counts[annulus] = sums[annulus] + values[j, i], counts[annulus] + 1

    correlation_area = _estimate_correlation_area(values, territory, noise, beam)
    # A strip of one beam's width has this fraction of the variance of a wide region with the same area.
    beam_fwhm = FWHM_PER_SIGMA * (beam[0] * beam[2] - beam[1] * beam[1]) ** 0.25
    strip_fraction = beam_fwhm / math.sqrt(beam_fwhm * beam_fwhm + correlation_area)
    total, count, radius = 0.0, 0.0, 0
    for annulus in range(_MAX_ANNULUS_COUNT + 1):
        next_count = counts[annulus] + counts[annulus + 1]
        next_error = noise * math.sqrt(next_count * correlation_area * strip_fraction)
        if (
            annulus > _MIN_ANNULUS_COUNT
            and sums[annulus] + sums[annulus + 1] <= _CONVERGENCE_SNR * next_error
        ):
            break
        total, count, radius = total + sums[annulus], count + counts[annulus], annulus * _ANNULUS_UNITS

    sky, sky_count = np.empty(mask.shape, np.float32), 0
    for j in range(mask.shape[0]):
        for i in range(mask.shape[1]):
            is_sky = distances[j + 1, i + 1] > radius and territory[j, i] <= Territory.OWN
            is_sky = is_sky and abs(values[j, i]) < _MAX_SKY_SNR * noise
            sky[j, i], sky_count = values[j, i] if is_sky else 0, sky_count + is_sky
    sigma = max(_MIN_WIDE_SIGMA * beam_fwhm, _WIDE_SIGMA_FRACTION * math.sqrt(count))
    excess = _estimate_excess_variance(sky, sky_count, noise, correlation_area, sigma)
    # Samples near the aperture's edge are correlated with fewer of the others.
    edge_fraction = math.sqrt(correlation_area) / (2 * math.pi) * next_count / beam_fwhm / count
    variance = noise * noise * count * correlation_area * excess / (1 + edge_fraction)
    return total, sums[0], variance, count, correlation_area
