"""An object's outline at pixel resolution, traced within the cells that it owns."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy import ndimage

from skysift.measures.estimation.gaussian_fit import FREE_FIT, fit_free_gaussians
from skysift.measures.jit import compile_helper, compile_kernel
from skysift.measures.resampling import (
    BEAM_AREA,
    FWHM_PER_SIGMA,
    Mask,
    Values,
    select_rank,
    smooth_and_decimate,
    upsample_bilinear,
)
from skysift.measures.structure.objects.records import HULL_COS, HULL_SIN, Territory

#: A smoothed isophote is raised to this fraction of the outline's median brightness, up to this multiple of
#: the noise. A lower one would follow the noise and the smoothing's own spread beyond a sharp edge.
_FLOOR_FRACTION, _MAX_FLOOR_SNR = 0.4, 2.0
#: The integrated signal-to-noise ratio that an island needs between the others, and beyond them.
_MIN_INNER_ISLAND_SNR, _MIN_OUTER_ISLAND_SNR = 4.5, 6.0
#: An outer island with less than both these fractions of the outline's flux and area is more likely a
#: background source or a sidelobe than a part, and would set the size.
_MIN_OUTER_FLUX_FRACTION, _MIN_OUTER_AREA_FRACTION = 0.03, 0.06
#: ``x`` and ``y`` are sums over the island's samples.
_ISLAND = np.dtype(
    [*((name, "f8") for name in ("area", "flux", "snr", "x", "y")), ("is_kept", "?")], align=True
)
_EIGHT_NEIGHBOURS = np.ones((3, 3), bool)


@compile_helper
def trace_outline(
    values: Values, territory: NDArray[np.uint8], noise: float, beam: float, max_sigma: float, min_snr: float
) -> tuple[Mask, bool]:
    """Return the samples of the object's territory that are significant at any smoothing up to ``max_sigma``.

    ``beam`` is the FWHM in samples, and ``noise`` is that of one beam. If only the line filters or a wider
    scale found the object, the result is its positive samples, and False.
    """
    height, width = values.shape
    mask = _threshold_scales(values, territory, noise, beam, max_sigma, min_snr, 0 * noise)
    inside, count = np.empty(height * width, np.float32), 0
    for j in range(height):
        for i in range(width):
            inside[count], count = values[j, i], count + mask[j, i]
    if not count:
        for j in range(height):
            for i in range(width):
                mask[j, i] = territory[j, i] == Territory.OWN and values[j, i] > 0
    elif max_sigma:
        floor = min(_FLOOR_FRACTION * select_rank(inside[:count], count // 2), _MAX_FLOOR_SNR * noise)
        trimmed = _threshold_scales(values, territory, noise, beam, max_sigma, min_snr, floor)
        for j in range(height):
            for i in range(width):
                if trimmed[j, i]:
                    return trimmed, True
    return mask, count > 0


def label_islands(mask: Mask) -> tuple[NDArray[np.int32], int]:
    """Return the labels of the 8-connected regions, from 1, and their count."""
    return ndimage.label(mask, _EIGHT_NEIGHBOURS)


@compile_helper
def remove_minor_islands(
    mask: Mask, labels: NDArray[np.int32], count: int, values: Values, noise: float, beam: float
) -> int:
    """Keep and count the major islands, and the significant minor ones within a beam of their hull."""
    height, width = mask.shape
    islands, hull = np.zeros(count + 1, _ISLAND), np.empty(len(HULL_COS))
    total_area, total_flux, best_snr, kept_count = 0.0, 0.0, 0.0, 0
    for j in range(height):
        for i in range(width):
            if mask[j, i]:
                island = islands[labels[j, i]]
                island.area, island.flux = island.area + 1, island.flux + values[j, i]
                island.x, island.y = island.x + i, island.y + j
                total_area, total_flux = total_area + 1, total_flux + values[j, i]
    for label in range(1, count + 1):
        island = islands[label]
        island.snr = island.flux / math.sqrt(island.area * BEAM_AREA) / (beam * noise)
        best_snr = max(best_snr, island.snr)
    for label in range(1, count + 1):
        island = islands[label]
        is_large = (
            island.flux >= _MIN_OUTER_FLUX_FRACTION * total_flux
            or island.area >= _MIN_OUTER_AREA_FRACTION * total_area
        )
        is_significant = island.snr >= min(_MIN_OUTER_ISLAND_SNR, 0.5 * best_snr)
        island.is_kept = (is_large and is_significant) or island.snr == best_snr or best_snr == 0
    for k in range(len(hull)):
        hull[k] = -np.inf
    for j in range(height):
        for i in range(width):
            is_run_end = i == 0 or i == width - 1 or not (mask[j, i - 1] and mask[j, i + 1])
            for k in range(len(hull) if is_run_end and islands[labels[j, i]].is_kept else 0):
                hull[k] = max(hull[k], i * HULL_COS[k] + j * HULL_SIN[k])
    for label in range(1, count + 1):
        island = islands[label]
        is_inner = island.snr >= _MIN_INNER_ISLAND_SNR
        for k in range(len(hull)):
            is_inner &= (island.x * HULL_COS[k] + island.y * HULL_SIN[k]) / island.area < hull[k] + beam
        island.is_kept |= is_inner
        kept_count += island.is_kept
    for j in range(height):
        for i in range(width):
            mask[j, i] = islands[labels[j, i]].is_kept
    return kept_count


@compile_helper
def _threshold_scales(
    values: Values,
    territory: NDArray[np.uint8],
    noise: float,
    beam: float,
    max_sigma: float,
    min_snr: float,
    floor: float,
) -> Mask:
    """Each scale smooths only what finer ones left, so that bright emission does not spread.

    No smoothed isophote is below ``floor``.
    """
    height, width = values.shape
    mask = np.empty((height, width), np.bool_)
    rest = np.empty((height, width), np.float32)
    threshold, cy, cx = np.float32((min_snr + 0.5) * noise), (height - 1) / 2, (width - 1) / 2
    for j in range(height):
        for i in range(width):
            mask[j, i] = (territory[j, i] == Territory.OWN) & (values[j, i] >= np.float32(0.999) * threshold)
    sigma = 0.5 * beam
    while sigma <= max_sigma:
        limit = np.float32(max(min_snr * noise / math.sqrt(1 + (FWHM_PER_SIGMA * sigma / beam) ** 2), floor))
        for j in range(height):
            for i in range(width):
                is_excluded = mask[j, i] | (territory[j, i] == Territory.OTHER)
                value = threshold if values[j, i] > threshold else values[j, i]
                rest[j, i] = np.float32(0) if is_excluded else value - limit
        ratio = int(sigma + 0.5) if sigma > 1 else 1
        smoothed, y, x = smooth_and_decimate(rest, cy, cx, ratio, sigma)
        excess = upsample_bilinear(smoothed, rest, cy, cx, y, x, ratio)
        for j in range(height):
            for i in range(width):
                mask[j, i] |= (
                    (territory[j, i] == Territory.OWN) & (excess[j, i] > 0) & (values[j, i] == values[j, i])
                )
        sigma *= 2
    return mask


@compile_helper
def _compress_snr(snr: float) -> float:
    """Return ``asinh(snr / 2)``, several times faster than `math.asinh`."""
    half = abs(snr) / 2
    return math.copysign(math.log(np.float32(half + math.sqrt(half * half + 1))), snr)


@compile_kernel
def measure_outline(
    values: Values,
    mask: Mask,
    territory: NDArray[np.uint8],
    noise: float,
    beam: float,
    x0: float,
    y0: float,
    step: int,
    outline: Any,
) -> None:
    """Fill the geometry and the Gaussian fit of an `OUTLINE` record."""
    height, width = values.shape
    own, fits = np.empty((height, width), np.float32), np.zeros(1, FREE_FIT)
    fit, total, root_total, own_total, own_count = fits[0], 0.0, 0.0, 0.0, 1
    for k in range(len(HULL_COS)):
        outline.hull[k] = -np.inf
    for j in range(height):
        for i in range(width):
            own[j, i] = np.nan if territory[j, i] == Territory.OTHER else values[j, i] / noise
            if territory[j, i] == Territory.OWN and own[j, i] == own[j, i]:
                own_total, own_count = own_total + own[j, i], own_count + 1
            if mask[j, i]:
                weight, x, y = max(own[j, i], 1e-3), x0 + i * step, y0 + j * step
                total, outline.area, outline.snr = total + weight, outline.area + 1, max(outline.snr, weight)
                fit.x, fit.y = fit.x + weight * i, fit.y + weight * j
                fit.xx, fit.xy, fit.yy = (
                    fit.xx + weight * i * i,
                    fit.xy + weight * i * j,
                    fit.yy + weight * j * j,
                )
                # The root of the brightness lets faint parts affect the centre.
                root = math.sqrt(weight)
                root_total, outline.x, outline.y = (
                    root_total + root,
                    outline.x + root * x,
                    outline.y + root * y,
                )
                for k in range(
                    0 if 0 < i < width - 1 and mask[j, i - 1] and mask[j, i + 1] else len(HULL_COS)
                ):
                    outline.hull[k] = max(outline.hull[k], x * HULL_COS[k] + y * HULL_SIN[k])
    outline.territory_snr = own_total / (beam * math.sqrt(own_count * BEAM_AREA))
    result = outline.fit
    result.xx = result.yy = result.misfit = 1.0
    if not outline.area:
        return
    outline.x, outline.y, fit.x, fit.y = (
        outline.x / root_total,
        outline.y / root_total,
        fit.x / total,
        fit.y / total,
    )
    fit.xx, fit.yy = (
        fit.xx / total - fit.x**2 + beam * beam / 12,
        fit.yy / total - fit.y**2 + beam * beam / 12,
    )
    fit.xy, fit.amplitude, fit.noise = fit.xy / total - fit.x * fit.y, max(outline.snr, 1.0), 1.0
    fit_free_gaussians(own, fits, np.float64(10))

    # The misfit is taken on a logarithmic scale, as bits are, so that a bright core does not hide faint jets.
    determinant, residual_power, noise_power, power = fit.xx * fit.yy - fit.xy * fit.xy, 0.0, 0.0, 0.0
    for j in range(height):
        for i in range(width):
            if mask[j, i]:
                dx, dy = i - fit.x, j - fit.y
                squared = (fit.yy * dx * dx - 2 * fit.xy * dx * dy + fit.xx * dy * dy) / determinant
                model = fit.amplitude * math.exp(np.float32(-squared / 2))
                level = _compress_snr(np.float64(own[j, i]))
                residual_power += (level - _compress_snr(model)) ** 2
                noise_power, power = noise_power + 0.75 / (4 + model * model), power + level * level
    noise_power *= 1 + 4 * math.sqrt(BEAM_AREA * beam * beam / outline.area)
    misfit = math.sqrt(max(residual_power - noise_power, 0.0) / power)
    if misfit == misfit and determinant > 0:
        result.x, result.y, result.amplitude, result.noise = (
            x0 + fit.x * step,
            y0 + fit.y * step,
            fit.amplitude,
            1.0,
        )
        result.xx, result.xy, result.yy, result.misfit = (
            fit.xx * step**2,
            fit.xy * step**2,
            fit.yy * step**2,
            misfit,
        )
