"""The final score of an outlined object: the shortest of its descriptions."""

import math
from typing import Any

from skysift.measures.estimation.covariance import compare_widths
from skysift.measures.jit import compile_kernel
from skysift.measures.resampling import Floats, Records
from skysift.measures.structure.gaussian_bits import compute_point_bits, compute_width_bits
from skysift.measures.structure.objects.reliability import is_artefact

#: Diffuse bits need about this signal-to-noise ratio in the sum of the object's own pixels.
_MIN_DIFFUSE_SNR = 4.0
#: A possible blend of few bits keeps this fraction of them.
_BLEND_SLOPE = 0.6


@compile_kernel
def score_outlines(
    outlines: Records,
    parts: Records,
    blend_bits: Floats,
    beams: Floats,
    tolerance: float,
    beam_pix: float,
    parameters: Any,
) -> None:
    """Fill the ``bits`` and ``is_artefact`` of each `OUTLINE`, given the covariance of the beam there.

    ``parts`` and ``blend_bits`` are those of all the scene's objects.
    """
    for index in range(len(outlines)):
        outline, beam = outlines[index], beams[index]
        fit, part = outline.fit, parts[outline.index]
        # One Gaussian is the shorter description, as far as it fits.
        narrowest, widest = compare_widths(fit.xx, fit.xy, fit.yy, beam[0], beam[1], beam[2])
        plain = compute_width_bits(widest, fit.amplitude * math.sqrt(narrowest * widest) + 1e-3, tolerance)
        fit_weight = math.exp(-((fit.misfit / parameters.gaussian_misfit) ** 4))
        # Diffuse bits with no flux beneath them are the blur of other objects.
        bits = part.bits - part.diffuse_bits * math.exp(
            -((max(outline.territory_snr, 0.0) / _MIN_DIFFUSE_SNR) ** 4)
        )
        bits -= max(bits - plain, 0.0) * fit_weight

        # A chance neighbour could give some bits to an object that is compact or made of points.
        compactness = 1 / (1 + ((part.xx + part.yy) / (2 * beam_pix**2)) ** 2)
        chance_bits = max(compactness, 1 - part.bits / part.mass) * blend_bits[outline.index]
        remainder = bits - min(chance_bits, compute_point_bits(outline.snr, parameters))
        # A possible blend keeps its order among the others, below the cut.
        cut = parameters.cut_bits
        outline.bits = max(remainder, cut * math.tanh(_BLEND_SLOPE * bits / cut))
        outline.is_artefact = is_artefact(outline, beam_pix, parameters)
