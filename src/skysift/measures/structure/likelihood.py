"""The likelihood ratio of two parts being one source.

They are joined if it exceeds 1. Its numerator is the density, per unit area, with which a source like the
larger part has the smaller one where it is: as the opposite lobe, as a fragment of the same emission, or as
its core. Its denominator is the density of such parts in the field.
"""

import math
from typing import Any, NamedTuple

from skysift.measures.jit import compile_helper
from skysift.measures.resampling import Floats, Indices, Records, count_below
from skysift.measures.structure.islands import HOLLOW_SOLIDITY, compute_distinctness, get_sharp_mass

#: The number of sources brighter than a flux falls about as this power of it.
_COUNT_SLOPE = 0.8
#: Pure noise has this many islands per square beam, and their number falls by e for each so many bits.
_NOISE_ISLAND_DENSITY, _NOISE_ISLAND_BITS = 0.01, 0.4
#: The scatter of the logarithm of the ratio of two lobes' sizes.
_SIZE_SCATTER = 0.8
#: The weight of nearly equal lobes, and its addition for lobes whose variance exceeds so many square beams.
_SMALL_TWIN_WEIGHT, _LARGE_TWIN_WEIGHT, _TWIN_VARIANCE = 2.5, 11.0, 1.5
#: The scatter of the logarithm of their masses' ratio. Noise adds a variance of so many bits over the mass.
_TWIN_SCATTER, _MASS_NOISE_BITS = 0.25, 0.5
#: Lobes are seldom this many typical separations apart, and equal ones this many times their radii's sum.
_MAX_LOBE_DISTANCE, _MAX_TWIN_DISTANCE = 4.5, 6.3
#: Fragments and cores scatter about a part's centre with these multiples of its covariance.
_FRAGMENT_SPREAD, _CORE_SPREAD = 1.7, 0.1
#: Faint patches have under this many bits per square beam. Their weight, and their multiple of the variance.
_PATCH_BRIGHTNESS, _PATCH_WEIGHT, _PATCH_SPREAD = 0.65, 2.5, 3.3
#: A part of more bits than this is detected whole.
_MAX_PATCH_BITS = 25.0
#: The scatter of a hot spot's or a head's distance beyond its island's edge.
_POINT_GAP_BEAMS = 2.0
#: A core is the best of about this many neighbours, and raises the likelihood of its lobes by at most this.
_CORE_TRIAL_COUNT, _MAX_CORE_RATIO = 3.0, 45.0
#: This many parts of a field may be the source's own: a core, two lobes and a fragment.
_OWN_PART_COUNT = 4


class Field(NamedTuple):
    """The population that chance neighbours come from.

    ``area`` is in square beams, and ``point_density`` is per square beam. ``masses`` and ``bits`` are those
    of all the parts, each in increasing order.
    """

    beam_pix: float
    beam_arcsec: float
    area: float
    point_density: float
    masses: Floats
    bits: Floats


@compile_helper
def _estimate_density(part: Any, crowding: float, field: Field, parameters: Any) -> float:
    """Return the number of parts per square pixel that are about as rare as this one."""
    # Counts are not extrapolated beyond 10 bits, or 130σ: small fields are often chosen for their bright
    # sources.
    snr = parameters.beam_scale_snr * math.exp(math.sqrt(2 * math.log(2) * min(part.mass, 10.0)))
    fraction = min(
        (snr / parameters.source_snr) ** -_COUNT_SLOPE,
        parameters.resolved_fraction / math.sqrt(part.bits + 1e-9),
    )
    # A point's mass is logarithmic in its flux, and an island's is not, so islands are alike over a wider
    # range.
    similar = 0.7 - 0.4 * part.bits / part.mass
    count = crowding * (len(field.masses) - count_below(field.masses, similar * part.mass))
    count = min(count, len(field.bits) - count_below(field.bits, similar * part.bits))
    noise = _NOISE_ISLAND_DENSITY * math.exp(-part.mass / _NOISE_ISLAND_BITS) * part.bits / part.mass
    return (
        max(crowding * fraction * field.point_density, (count - _OWN_PART_COUNT) / field.area) + noise
    ) / field.beam_pix**2


@compile_helper
def _compute_gaussian_density(dx: float, dy: float, xx: float, xy: float, yy: float) -> float:
    determinant = xx * yy - xy * xy
    squared = (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / determinant
    return math.exp(-squared / 2) / (2 * math.pi * math.sqrt(determinant))


@compile_helper
def _get_solid_probability(part: Any) -> float:
    """Return 1 for a filled part, falling to 0 for a ring, which is neither a lobe nor a fragment."""
    return min(max(0.5 + (part.solidity - HOLLOW_SOLIDITY) / 0.4, 0.0), 1.0) ** 2


@compile_helper
def _get_filling_factor(part: Any) -> float:
    """Return the fraction of a group's ellipse that its members cover. It stops a chain from growing."""
    return min(part.area / math.sqrt(part.xx * part.yy - part.xy * part.xy), 1.0)


@compile_helper
def _compute_variance_along(part: Any, dx: float, dy: float) -> float:
    return (part.xx * dx * dx + 2 * part.xy * dx * dy + part.yy * dy * dy) / (dx * dx + dy * dy + 1e-9) + 1e-9


@compile_helper
def _compute_lobe_factor(part: Any, dx: float, dy: float) -> float:
    """Return the likelihood of a lobe's shape and alignment with this direction, relative to random."""
    alignment = math.sqrt(part.xx * part.yy - part.xy * part.xy) / _compute_variance_along(part, dy, -dx)
    return alignment * min(part.solidity, 1.2) * _get_solid_probability(part) * _get_filling_factor(part) ** 2


@compile_helper
def _compute_twin_factor(
    large: Any, small: Any, resolved: float, squared_distance: float, beam_area: float
) -> float:
    """Return the added likelihood of nearly mirror-symmetric lobes. Their distance is in sums of radii."""
    dx, dy = small.x - large.x, small.y - large.y
    deviation = math.log(get_sharp_mass(large) / get_sharp_mass(small)) ** 2
    for u, v in ((dx, dy), (dy, -dx)):
        variance_ratio = _compute_variance_along(large, u, v) / _compute_variance_along(small, u, v)
        deviation += 0.5 * math.log(variance_ratio) ** 2
    # Small parts are all of one size, which is no evidence.
    extent = ((large.xx + large.yy) * (small.xx + small.yy) / (_TWIN_VARIANCE * beam_area) ** 2) ** 2
    nearness = math.exp(-((squared_distance / _MAX_TWIN_DISTANCE**2) ** 2))
    weight = _SMALL_TWIN_WEIGHT * resolved**2 + _LARGE_TWIN_WEIGHT * extent / (1 + extent) * nearness
    variance = _TWIN_SCATTER**2 + _MASS_NOISE_BITS / min(large.mass, small.mass)
    return weight * _TWIN_SCATTER**2 / variance * math.exp(-0.5 * deviation / variance)


@compile_helper
def _compute_lobe_density(large: Any, small: Any, resolved: float, field: Field, parameters: Any) -> float:
    """Lobes are alike, point at each other, and lie a few of their own widths or a typical length apart."""
    dx, dy, beam_area = small.x - large.x, small.y - large.y, field.beam_pix**2
    squared, large_variance, small_variance = dx * dx + dy * dy, large.xx + large.yy, small.xx + small.yy
    # The square of the sum of the radii, less the beam's own.
    width = 4 * math.sqrt(
        max(large_variance - 0.3 * beam_area, 0.0) * max(small_variance - 0.3 * beam_area, 0.0)
    )
    typical_beams = parameters.double_arcsec / field.beam_arcsec
    scale = parameters.lobe_distance**2 * width + beam_area * (1 + typical_beams**2)
    inner = width + beam_area
    # Separations are uniform in the logarithm from `inner` to `scale`, and become rare beyond it.
    density = scale / (math.pi * (squared + inner) * (squared + scale + inner) * math.log(1 + scale / inner))
    density *= math.exp(-squared / (_MAX_LOBE_DISTANCE**2 * scale))
    density *= squared**2 / (squared**2 + large_variance**2)  # Neither lies inside the other.
    density *= parameters.double_fraction + resolved * (parameters.lobe_fraction - parameters.double_fraction)
    log_size_ratio = 0.5 * math.log(large_variance / small_variance)
    deviation = (math.log(large.mass / small.mass) / parameters.lobe_scatter) ** 2
    deviation += (log_size_ratio / _SIZE_SCATTER) ** 2
    twins = _compute_twin_factor(large, small, resolved, squared / inner, beam_area)
    shapes = _compute_lobe_factor(large, dx, dy) * _compute_lobe_factor(small, dx, dy)
    return density * shapes * (math.exp(-0.5 * deviation) + twins * min(shapes, 1.0))


@compile_helper
def _find_core(
    first: Any,
    second: Any,
    parts: Records,
    candidates: Indices,
    crowding: float,
    field: Field,
    parameters: Any,
) -> tuple[int, float]:
    """Return the best compact part near the midpoint of two lobes, or -1, and the factor of its evidence."""
    squared = (first.x - second.x) ** 2 + (first.y - second.y) ** 2
    best, best_ratio, spread = -1, 0.0, 0.02 * squared + 0.25 * field.beam_pix**2
    for index in candidates:
        core = parts[index]
        dx, dy = core.x - (first.x + second.x) / 2, core.y - (first.y + second.y) / 2
        is_compact = core.xx + core.yy < min(0.05 * squared, 3 * field.beam_pix**2 + 0.002 * squared)
        if is_compact and dx * dx + dy * dy < 0.09 * squared:
            chance = _estimate_density(core, crowding, field, parameters)
            ratio = _compute_gaussian_density(dx, dy, spread, 0 * spread, spread) / chance
            if ratio > best_ratio:
                best, best_ratio = index, ratio
    factor = 1 + parameters.core_fraction * (min(best_ratio / _CORE_TRIAL_COUNT, _MAX_CORE_RATIO) - 1)
    return best if parameters.core_fraction * best_ratio > 1 else -1, factor


@compile_helper
def _compute_patch_density(large: Any, small: Any, field: Field, parameters: Any) -> float:
    """Emission near the threshold is detected in patches, which may lie far apart in any direction."""
    brightness = max(large.mass / large.area, small.mass / small.area) * field.beam_pix**2 / (4 * math.pi)
    mass, spread = min(small.mass, large.mass), _PATCH_SPREAD * (large.xx + small.xx + large.yy + small.yy)
    weight = _PATCH_WEIGHT * _get_solid_probability(large)
    weight *= (min(small.bits, large.bits) / (mass + parameters.cut_bits)) ** 3
    weight *= math.exp(-((brightness / _PATCH_BRIGHTNESS) ** 2) - (mass / _MAX_PATCH_BITS) ** 2)
    dx, dy = small.x - large.x, small.y - large.y
    return weight * _compute_gaussian_density(dx, dy, spread, 0 * spread, spread)


@compile_helper
def _compute_fragment_density(large: Any, small: Any, field: Field, parameters: Any) -> float:
    """Emission breaks into fragments, but a much smaller and much denser part is another source."""
    distinctness = compute_distinctness(large, small, get_sharp_mass(large)) / parameters.distinctness
    distinctness *= small.mass / (small.mass + parameters.cut_bits)
    # A hot spot or a head is a point far denser than its lobe, so for points the probability falls slowly.
    count = parameters.fragment_fraction * math.exp(-(distinctness ** (1 + small.bits / small.mass)))
    count *= math.sqrt(max(large.mass / small.mass, 1.0))
    count *= _get_solid_probability(small) * _get_filling_factor(large)
    dx, dy = small.x - large.x, small.y - large.y
    xx, xy, yy = large.xx + small.xx, large.xy + small.xy, large.yy + small.yy
    # A fragment may be an island's faint continuation, but a point that belongs to it lies on it.
    sigmas = math.sqrt((yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (xx * yy - xy * xy))
    gap = math.sqrt(dx * dx + dy * dy) * max(1 - 2 / (sigmas + 1e-9), 0.0) / field.beam_pix
    count *= math.exp(-0.5 * (gap / _POINT_GAP_BEAMS) ** 2 * (1 - small.bits / small.mass))
    density = _compute_gaussian_density(
        dx, dy, _FRAGMENT_SPREAD * xx, _FRAGMENT_SPREAD * xy, _FRAGMENT_SPREAD * yy
    )
    return count * (density + _compute_patch_density(large, small, field, parameters))


@compile_helper
def compute_pair_ratio(
    large: Any, small: Any, originals: Records, cores: Indices, crowding: float, field: Field, parameters: Any
) -> tuple[float, float, int]:
    """Return a pair's likelihood ratio, that of two lobes against random sources, and their core or -1."""
    if large.xx + large.yy < small.xx + small.yy:
        large, small = small, large
    dx, dy, weaker = small.x - large.x, small.y - large.y, small if small.mass < large.mass else large
    resolved, chance = weaker.bits / (weaker.bits + 2), _estimate_density(weaker, crowding, field, parameters)
    lobe = _compute_lobe_density(large, small, resolved, field, parameters)
    has_gap = lobe > 0.01 * chance and dx * dx + dy * dy > 2 * (large.xx + large.yy)
    core, evidence = _find_core(
        large, small, originals, cores[: len(cores) * has_gap], crowding, field, parameters
    )
    lobe, fragment = lobe * evidence, _compute_fragment_density(large, small, field, parameters)
    xx, xy, yy = (
        _CORE_SPREAD * large.xx + small.xx,
        _CORE_SPREAD * large.xy + small.xy,
        _CORE_SPREAD * large.yy + small.yy,
    )
    central = parameters.core_fraction * math.exp(-(((small.xx + small.yy) / field.beam_pix**2) ** 2))
    central *= _compute_gaussian_density(dx, dy, xx, xy, yy)
    # However empty the field, sources cluster, so rarity alone cannot join two of the wrong shapes.
    clustered = parameters.clustering * (0.2 + 0.8 * resolved)
    clustered /= math.pi * (dx * dx + dy * dy + 2 * (large.xx + large.yy))
    core_chance = _estimate_density(small, crowding, field, parameters)
    ratio = (lobe + fragment) / (chance + clustered) + central / (core_chance + clustered)
    return ratio, lobe / chance, core if lobe > fragment else -1
