"""An image's zero level and typical noise, from samples of it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysift.measures.base import MeasurementError
from skysift.measures.jit import compile_kernel
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import Floats, Values

MIN_PIXEL_COUNT = 25
#: An image with this fraction of its pixels at its minimum has had its noise clipped.
_CLIPPED_FRACTION = 0.3
#: Single-precision pixels cannot hold a higher ratio of peak to noise.
_MAX_DYNAMIC_RANGE = 1e7
#: The same ratio where the noise has to be inferred from the faintest emission.
_MAX_CLIPPED_RANGE = 3000
#: The modulus of noise is less skewed than this, and emission is more.
_MAX_SKEW = 3.0
#: An image wider than this many beams is no tight crop: smooth emission that fills it is background.
_MAX_CROP_BEAMS = 40
#: The side of the blocks in which residual noise is looked for, and of JPEG's blocks.
_NOISE_BLOCK, _JPEG_BLOCK = 16, 8


@dataclass(frozen=True)
class Levels:
    """How pixel values relate to the noise.

    Attributes
    ----------
    zero, noise
        The level of empty sky and its typical standard deviation, in the image's unit.
    floor
        Pixels at or below this value were clipped. It is ``-inf`` if none were.
    has_sky
        False if no pixel shows empty sky, as in a clipped picture or a tight crop. The background and
        the noise are then constant.
    is_inverted
        True for an 8-bit picture with dark sources on a light sky.
    skew
        The width of the noise's upper side over that of its lower side. It exceeds 1 in polarised intensity.
    """

    zero: float
    noise: float
    floor: float = -math.inf
    has_sky: bool = True
    is_inverted: bool = False
    skew: float = 1.0

    def normalise(self, pixels: NDArray[Any]) -> Values:
        """Return pixels as multiples of the typical noise, which makes the flux unit irrelevant."""
        pixels = 255 - pixels if self.is_inverted else pixels
        values = np.subtract(
            pixels, self.zero, dtype=np.float64 if pixels.dtype == np.float64 else np.float32
        )
        values /= self.noise
        if self.floor > -math.inf:
            values[pixels <= self.floor] = 0
        return values.astype(np.float32, copy=False)


def estimate_levels(samples: NDArray[Any], beam_pix: float | None, parameters: StructureParameters) -> Levels:
    """Estimate the levels from a stack of samples. ``beam_pix`` is the stated FWHM, if there is one."""
    values = samples.astype(np.float32 if samples.dtype == np.uint8 else samples.dtype).ravel()
    values.sort()
    values = values[: values.searchsorted(np.nan)].astype(np.float64)
    count = len(values)
    if count < MIN_PIXEL_COUNT:
        raise MeasurementError(
            f"only {count} usable pixels, too few to measure" if count else "every pixel is blank"
        )
    # Sources make a long tail on the bright side, so a picture with one on the dark side is inverted.
    median = values[count // 2]
    is_inverted = samples.dtype == np.uint8 and bool(median - values[0] > 2 * (values[-1] - median))
    if is_inverted:
        values, samples = 255 - values[::-1], 255 - samples
    lowest, low, peak = float(values[0]), float(values[count // 50]), float(values[-1])
    is_clipped_at_zero = low == lowest == 0 and samples.dtype != np.uint8 and values[count // 2] % 1 != 0
    if is_clipped_at_zero or values[int(_CLIPPED_FRACTION * count)] == lowest:
        return Levels(*_estimate_clipped_levels(values, samples, beam_pix, parameters), False, is_inverted)

    zero, noise = _estimate_mode_and_sigma(values)
    skew = 1.0
    if lowest >= 0 and zero < 3 * noise and samples.dtype != np.uint8:
        # The modulus of Gaussian noise: its 90th percentile lies 1.08 of its tail's widths above the median.
        zero = values[count // 2]
        skew = max((values[count * 9 // 10] - zero) / 1.08 / noise, 1.0)
    # Noise and sidelobes reach two standard deviations below the physical zero, and emission does not.
    if low > -noise:
        roughness = _estimate_difference_noise(samples, beam_pix)
        if skew * noise > parameters.filled_spread * roughness or skew > _MAX_SKEW:
            noise = max(min(roughness, noise), (peak - low) / _MAX_DYNAMIC_RANGE)
            has_sky = min(samples.shape[1:]) > _MAX_CROP_BEAMS * (beam_pix or 3)
            # Over a whole field, an underestimate would select the noise.
            return Levels(
                low + noise, noise * (1.2 if has_sky else 1), has_sky=has_sky, is_inverted=is_inverted
            )
    noise = max(skew * noise, (peak - zero) / _MAX_DYNAMIC_RANGE)
    return Levels(zero, noise, is_inverted=is_inverted, skew=skew)


def _estimate_difference_noise(samples: NDArray[Any], beam_pix: float | None) -> float:
    """Estimate the noise from fourth differences across a beam, which smooth emission hardly changes."""
    lag = max(round(beam_pix), 1) if beam_pix else 6
    if min(samples.shape[1:]) < 3 * lag:
        return math.inf
    differences = samples.astype(np.float64)
    for _ in range(2):
        differences = differences[:, lag:] - differences[:, :-lag]
        differences = differences[:, :, lag:] - differences[:, :, :-lag]
    differences = np.abs(differences)
    differences = differences[differences > 0]
    if not len(differences):
        return math.inf
    # The operator multiplies beam-correlated noise by about 5; a quarter of normal deviates are under 0.32.
    return float(np.partition(differences, len(differences) // 4)[len(differences) // 4]) / (5 * 0.32)


@compile_kernel
def _estimate_mode_and_sigma(values: Floats) -> tuple[float, float]:
    """Return the mode of sorted values and the width of its lower side, which sources do not change."""
    span, start = len(values) * 3 // 10, 0
    for i in range(len(values) - span):
        if values[i + span] - values[i] < values[start + span] - values[start]:
            start = i
    zero, noise = values[start + span // 2], (values[start + span] - values[start]) / 0.77
    step = np.inf  # Integer pixels cannot show noise much below their step.
    for i in range(1, len(values)):
        if values[i] > values[i - 1]:
            step = min(step, values[i] - values[i - 1])
    low, high = start, start + span
    for _ in range(6):
        radius = max(2.5 * noise, 1.5 * step)
        while low > 0 and values[low - 1] >= zero - radius:
            low -= 1
        while high < len(values) - 1 and values[high + 1] <= zero + radius:
            high += 1
        while values[high] > zero + radius:
            high -= 1
        zero = values[(low + high) // 2]
        noise = max((zero - values[(3 * low + high) // 4]) / 0.665, step / 2)
    return zero, noise


def _estimate_clipped_levels(
    values: Floats, samples: NDArray[Any], beam_pix: float | None, parameters: StructureParameters
) -> tuple[float, float, float]:
    """Return the zero, noise and floor that clipping implies. ``values`` are the sorted pixels."""
    floor, peak = float(values[0]), float(values[-1])
    if floor == peak:
        return floor, abs(floor) or 1.0, floor
    faintest = float(values[values.searchsorted(floor, "right")])
    noise = max((faintest - floor) / parameters.clip_snr, (peak - floor) / parameters.clipped_dynamic_range)
    levels = values[values.searchsorted(floor, "right") :]
    if samples.dtype != np.uint8 and faintest - floor > 3 * (levels[len(levels) // 20] - faintest):
        noise = max((faintest - floor) / parameters.clip_snr, (peak - floor) / _MAX_DYNAMIC_RANGE)
    is_continuous = faintest - floor < noise
    if is_continuous and samples.dtype != np.uint8:  # Only the negative half of the noise was removed.
        min_noise = (peak - floor) / _MAX_CLIPPED_RANGE
        faint = levels[levels > floor + min_noise]
        noise = min(_estimate_difference_noise(samples, beam_pix), 3 * (faint[len(faint) // 4] - floor))
        return floor, max(noise, min_noise), floor
    if excess := _estimate_residual_noise(samples[0], floor, peak):
        return floor - 0.5 * excess, 2 * excess / parameters.clip_snr, floor + 1.5 * excess
    if is_continuous:
        return floor, noise, floor + noise
    # The jump from the floor to the faintest pixel is the clip level, if that was not subtracted.
    return faintest - parameters.clip_snr * noise, noise, floor


def _estimate_residual_noise(sample: NDArray[Any], floor: float, peak: float) -> float:
    """Return the typical height of the noise or JPEG ringing left above the floor, or 0 if there is none."""
    rows, columns = (side // _NOISE_BLOCK for side in sample.shape)
    if rows * columns >= 4:
        blocks = sample[: _NOISE_BLOCK * rows, : _NOISE_BLOCK * columns]
        highest = np.fmax.reduce(np.fmax.reduce(blocks.reshape(rows, _NOISE_BLOCK, columns, -1), 1), 2)
        if (highest > floor).mean() > 0.8:
            return float(np.nanmedian(highest)) - floor
    if sample.dtype != np.uint8:
        return 0.0
    ringing = _find_jpeg_ringing(((sample - floor) / (peak - floor)).astype(np.float32))
    return float(np.quantile(ringing, 0.8)) * (peak - floor) if len(ringing) >= 3 else 0.0


@compile_kernel
def _find_jpeg_ringing(values: Values) -> Floats:
    """Return the heights of faint one-pixel spikes in the JPEG blocks that hold a bright source.

    No beam lets the sky make those, and JPEG always does. ``values`` run from 0 to 1.
    """
    heights, count = np.empty(values.size), 0
    for top in range(0, values.shape[0] - _JPEG_BLOCK + 1, _JPEG_BLOCK):
        for left in range(0, values.shape[1] - _JPEG_BLOCK + 1, _JPEG_BLOCK):
            start, brightest = count, 0.0
            for j in range(max(top, 1), min(top + _JPEG_BLOCK, values.shape[0] - 1)):
                for i in range(max(left, 1), min(left + _JPEG_BLOCK, values.shape[1] - 1)):
                    value, brightest = values[j, i], max(brightest, values[j, i])
                    neighbours = values[j - 1, i] + values[j + 1, i] + values[j, i - 1] + values[j, i + 1]
                    if 0.1 > value > neighbours:
                        heights[count], count = value, count + 1
            count = count if brightest > 0.1 else start
    return heights[:count]
