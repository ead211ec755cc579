"""The bits of a Gaussian: a point source, or one that is resolved."""

import math
from typing import Any

from skysift.measures.estimation.covariance import compare_widths
from skysift.measures.jit import compile_helper, compile_kernel
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import FWHM_PER_SIGMA, Floats, Records

#: Noise changes the logarithm of a fitted width by up to this figure over the signal-to-noise ratio.
_WIDTH_NOISE = 2.8
#: The usual fractional error of a restoring beam.
_BEAM_ERROR = 0.025
#: However small the beam, a source this much wider than it, in the logarithm, is resolved.
_MAX_COMPACT_EXCESS = 0.3


def compute_width_tolerance(beam_arcsec: float, parameters: StructureParameters) -> float:
    """Return by how much, in the logarithm, a plain source can be wider than the beam."""
    intrinsic = 0.5 * math.log1p((parameters.compact_arcsec / beam_arcsec) ** 2)
    return math.hypot(_BEAM_ERROR, min(intrinsic, _MAX_COMPACT_EXCESS))


@compile_helper
def compute_point_bits(snr: float, parameters: Any) -> float:
    """Return the bits that a point source would cost if it were described pixel by pixel."""
    return math.log(max(snr / parameters.beam_scale_snr, 1.0)) ** 2 / (2 * math.log(2))


@compile_helper
def compute_width_bits(width: float, snr: float, tolerance: float) -> float:
    """Return the bits for a Gaussian ``width`` times the beam: three more numbers, if it is resolved.

    That is ``3 log2(excess / error)`` where it is large, falling smoothly to 0 within the error.
    """
    excess = math.log(max(width, 1.0)) / math.hypot(_WIDTH_NOISE / snr, tolerance)
    return 3 / 5 * math.log2(1 + excess**5)


@compile_kernel
def score_points(
    points: Records,
    beams: Floats,
    tolerance: float,
    beam_pix: float,
    major_pix: float,
    parameters: Any,
    parts: Records,
) -> None:
    """Fill a zeroed `PART` for each `POINT`, given the covariance of the beam there."""
    for index in range(len(points)):
        point, part, beam = points[index], parts[index], beams[index]
        _, width = compare_widths(point.xx, point.xy, point.yy, beam[0], beam[1], beam[2])
        part.bits = compute_width_bits(width, point.snr, tolerance)
        part.mass = compute_point_bits(point.snr, parameters) + part.bits
        part.xx = part.yy = part.area = (beam_pix / FWHM_PER_SIGMA) ** 2
        radius = 0.6 * major_pix * math.sqrt(math.log(point.snr))  # Where the beam falls to the noise.
        part.x, part.x_min, part.x_max = point.x, point.x - radius, point.x + radius
        part.y, part.y_min, part.y_max = point.y, point.y - radius, point.y + radius
        part.solidity = 1.0
