"""The parameters of the image model and of the ``structure`` measure."""

from dataclasses import astuple, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class StructureParameters:
    """The thresholds and priors of the five stages. Lengths are in beams unless their names give a unit."""

    # The image model.

    #: The level at which a picture's noise is assumed to have been clipped: the usual detection threshold.
    clip_snr: float = 3.0
    #: The greatest ratio of peak to noise in a clipped picture: about the range of 8 bits.
    clipped_dynamic_range: float = 300.0
    #: Emission fills an image whose spread is this many times its roughness, which for noise are equal.
    filled_spread: float = 2.0
    #: A source this bright shows its width to better than `beam_tolerance`.
    calibrator_snr: float = 10.0
    #: The factor by which a beam may be wrong and still leave no significant residual around a point.
    beam_tolerance: float = 1.2
    #: The factor by which the dirty beam, which the noise follows, can differ from the restoring beam.
    correlation_tolerance: float = 2.2

    # Detection. Windows are Gaussian standard deviations, in resolution elements of each scale.

    #: The window of the background. Wider emission is left to coarser scales.
    background_window: float = 3.5
    #: The window of the noise: about 100 independent negative samples, for an error of 7%.
    noise_window: float = 5.5
    #: The window that follows the sidelobes of one source.
    sidelobe_window: float = 2.0
    #: The factor by which the noise in that small window exceeds the true noise by chance.
    sidelobe_tolerance: float = 1.35
    #: The factor by which noise falls when the scale doubles. It is 0.5 for white noise, and real noise is
    #: redder.
    noise_decay: float = 0.65
    #: A point source is real from this signal-to-noise ratio. Peaks from 1 less are subtracted too.
    source_snr: float = 5.0
    #: The widest point source. What is wider stays in the image.
    max_point_width: float = 1.3
    #: The curvature along a peak's major axis, relative to the beam's, below which it may be a knot on a
    #: ridge.
    point_curvature: float = 0.49
    #: The fraction of a point's peak that errors of calibration and deconvolution may leave around it.
    calibration_error: float = 0.065
    #: The tolerance at the beam's scale and for filaments, where there are the most independent trials.
    beam_scale_snr: float = 3.2
    #: The tolerance at the first two smoothed scales.
    smoothed_snr: float = 2.7
    #: The tolerance at wider scales, which hold still fewer trials.
    diffuse_snr: float = 2.55
    #: The standard deviation of the line filters along their length: as far as a curved filament stays
    #: straight.
    filament_length: float = 2.7

    # Segmentation.

    #: Two peaks are separate islands if the saddle between them is below this fraction of their height.
    deblend_contrast: float = 0.2
    #: The product of the logarithms of two ratios, of size and of density, that marks a source on other
    #: emission.
    distinctness: float = 1.2
    #: A diffuse island with under this fraction of the bits of the sources on it is only their blur.
    blur_fraction: float = 0.3
    #: The signal-to-noise ratio of the outline's isophote, at each smoothing.
    outline_snr: float = 2.5

    # Association.

    #: Sources per square degree in a typical survey, for an image too small to count its own.
    source_density: float = 115.0
    #: The fraction of sources that are resolved by 1 bit or more.
    resolved_fraction: float = 0.1
    #: The probability that a point source is one half of a double.
    double_fraction: float = 0.2
    #: The probability that a resolved island is one of two lobes.
    lobe_fraction: float = 0.5
    #: The typical separation of a compact double.
    double_arcsec: float = 60.0
    #: The typical separation of two lobes, over the sum of their root-mean-square radii.
    lobe_distance: float = 2.0
    #: The scatter of the logarithm of the ratio of two lobes' bits.
    lobe_scatter: float = 1.2
    #: The expected number of an island's fragments that are as large as itself. Smaller ones are more common.
    fragment_fraction: float = 0.3
    #: The probability that a source shows a compact core at its centre.
    core_fraction: float = 0.27
    #: The probability of an unrelated resolved neighbour in each logarithmic interval of distance, as in a
    #: cluster.
    clustering: float = 0.025

    # Score and reliability.

    #: The width of a plain source, from its own size and from smearing.
    compact_arcsec: float = 4.5
    #: A Gaussian that misses by this fraction of the emission, beyond the noise, does not describe it.
    gaussian_misfit: float = 0.2
    #: Points as common as one in this many square beams blend with others often enough to explain a compact
    #: object.
    blend_area: float = 1000.0
    #: An object needs this many times the bits of its own negated surroundings.
    false_alarm_ratio: float = 4.0
    #: A faint line that continues beyond an object at this significance is a stripe.
    stripe_snr: float = 2.8
    #: A scan lists objects from this score.
    floor_bits: float = 0.7
    #: The automatic cut, which pure noise reaches less than once in a million beams.
    cut_bits: float = 2.5

    @cached_property
    def record(self) -> Any:
        """The parameters as one NumPy record, which kernels accept."""
        return np.array([astuple(self)], [(field.name, "f8") for field in fields(self)])[0]


PARAMETERS = StructureParameters()
