"""What is known of one object: its box, its pixels and its outline."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.measures.estimation.gaussian_fit import FREE_FIT
from skysift.measures.estimation.model import ImageModel
from skysift.measures.resampling import Floats, Mask, Records, Values


class Box(NamedTuple):
    """The pixels around the scene's object ``object_index``. They are binned by ``step``."""

    object_index: int
    top: int
    bottom: int
    left: int
    right: int
    step: int


class Territory(IntEnum):
    """Whose a pixel is, as one object sees it."""

    FREE = 0
    OWN = 1
    #: An unrelated point source's, whose model has been subtracted.
    POINT = 2
    OTHER = 3


#: The directions in which the hull of an outline is measured.
HULL_COS, HULL_SIN = np.cos(np.arange(16) * np.pi / 8), np.sin(np.arange(16) * np.pi / 8)
#: What the score needs of an outlined object, in the whole image's pixels.
#:
#: ``index`` is the object's in the scene, and ``area`` counts samples. ``hull`` is the outline's greatest
#: extent in each direction. ``fit`` is the best single Gaussian, with its amplitude in units of the local
#: noise. ``residual_snr`` is the peak without the point sources. The ``negative`` fields describe the negated
#: box. ``noise`` is the mean on the object's cells. ``ambient_noise`` is the median around the box, and
#: ``noise_step`` is the ratio of the deciles there. ``territory_snr`` is that of the sum of the object's
#: territory.
OUTLINE = np.dtype(
    [("index", "i8"), ("area", "i8"), ("hull", "f8", len(HULL_COS)), ("fit", FREE_FIT)]
    + [(name, "f8") for name in ("x", "y", "bits", "snr", "residual_snr", "stripe_snr", "noise_step")]
    + [(name, "f8") for name in ("negative_snr", "negative_bits", "territory_snr", "noise", "ambient_noise")]
    + [("is_artefact", "?")],
    align=True,
)


@dataclass(frozen=True)
class ObjectImage:
    """An object's own pixels. ``values[j, i]`` is centred on the image's ``(x0 + i step, y0 + j step)``.

    Attributes
    ----------
    values
        In units of the image's typical noise, ``model.levels.noise``, and NaN where blank. The local
        background and ``other_points`` have been subtracted.
    mask
        The outline. No other object's contains any of these pixels.
    territory
        The `Territory` of each sample.
    step
        The side of a sample in pixels. It exceeds 1 only for an object over about 2,000 pixels across.
    noise
        The local noise, in the unit of ``values``.
    own_points, other_points
        `POINT` records: the object's own point sources, and unrelated ones in or near the box.
    beam
        The covariance of the local beam, in square pixels.
    fit
        The `FREE_FIT` record of the best single Gaussian, in pixels, with its amplitude in units of
        ``noise``.
    level_variance
        The result of `subtract_plane`.
    island_count
        The connected regions of ``mask``.
    """

    values: Values
    mask: Mask
    territory: NDArray[np.uint8]
    x0: float
    y0: float
    step: int
    noise: float
    model: ImageModel
    own_points: Records
    other_points: Records
    beam: Floats
    fit: Any
    level_variance: float
    island_count: int
