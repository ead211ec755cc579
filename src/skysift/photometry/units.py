"""The conversion of a sum of pixels to janskys, which follows the image's unit."""

import math
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy from astropy import units

from skysift.coordinates.beam import Beam
from skysift.io.images.image import Image
from skysift.io.images.units import parse_unit
from skysift.measures.estimation.model import ImageModel
from skysift.measures.resampling import BEAM_AREA, Floats

#: A header's beam that differs from the measured one by more than this factor in width is a placeholder.
_PLACEHOLDER_WIDTH_RATIO = 2.5


class _Denominator(Enum):
    """What the flux density in a pixel's value is divided by."""

    BEAM = auto()
    PIXEL = auto()
    SQUARE_ARCSEC = auto()
    #: A brightness temperature, whose factor is that for 1 Hz.
    SQUARE_ARCSEC_AND_SQUARE_HZ = auto()


class FluxScale(NamedTuple):
    """An image's conversion to janskys.

    Attributes
    ----------
    factor
        Janskys for one pixel of value 1. NaN if flux has no meaning in the image.
    is_per_square_arcsec
        True if ``factor`` is for a pixel of one square arcsecond, and scales with the local pixel area.
    reason
        Why ``factor`` is NaN, or None.
    """

    factor: float = math.nan
    is_per_square_arcsec: bool = False
    reason: str | None = None


def compute_flux_scale(image: Image, model: ImageModel | None, user_beam: Beam | None) -> FluxScale:
    """Return the conversion that the image's unit implies, or the reason that there is none."""
    if model is None:
        return FluxScale(reason="its noise could not be measured")
    if not image.unit:
        return FluxScale(reason="it declares no unit (BUNIT)")
    if (parsed := _parse_brightness_unit(image.unit)) is None:
        return FluxScale(reason=f"its unit {image.unit!r} is not Jy per beam, pixel or solid angle, or K")
    factor, denominator = parsed
    if denominator is _Denominator.PIXEL:
        return FluxScale(factor)
    if denominator is _Denominator.BEAM:
        return _divide_by_beam(factor, image, model, user_beam)
    if image.sky is None:
        return FluxScale(reason=f"its unit {image.unit!r} needs the pixel's solid angle, and it has no WCS")
    if denominator is _Denominator.SQUARE_ARCSEC:
        return FluxScale(factor, True)
    if image.frequency_hz is None:
        return FluxScale(reason=f"its unit {image.unit!r} needs a frequency, and its header has none")
    return FluxScale(factor * image.frequency_hz**2, True)


def compute_flux_factors(scales: list[FluxScale], counts: list[int], jacobians: Floats) -> Floats:
    """Return the factor at each of ``jacobians``. ``counts`` gives how many each of ``scales`` covers."""
    factors = np.repeat([scale.factor for scale in scales], counts)
    pixel_areas = abs(jacobians[:, 0, 0] * jacobians[:, 1, 1] - jacobians[:, 0, 1] * jacobians[:, 1, 0])
    is_per_area = np.repeat([scale.is_per_square_arcsec for scale in scales], counts)
    return np.where(is_per_area, factors * pixel_areas, factors)


def _divide_by_beam(factor: float, image: Image, model: ImageModel, user_beam: Beam | None) -> FluxScale:
    """Use the beam that defines the unit. Smearing and seeing widen sources, but do not change that beam."""
    fwhm_pix = model.beam.central_beam.mean_fwhm_pix
    stated = user_beam or image.beam
    if stated and model.is_beam_measured:
        stated_pix = stated.to_pixels(image.sky).mean_fwhm_pix
        if stated_pix >= 1 and abs(math.log(stated_pix / fwhm_pix)) < math.log(_PLACEHOLDER_WIDTH_RATIO):
            fwhm_pix = stated_pix
    elif stated and model.beam.nodes.shape[:2] != (1, 1):  # The beam is constant on the sky, not in pixels.
        return FluxScale(factor / (BEAM_AREA * stated.major * stated.minor), True)
    return FluxScale(factor / (BEAM_AREA * fwhm_pix**2))


@lru_cache(maxsize=256)
def _parse_brightness_unit(text: str) -> tuple[float, _Denominator] | None:
    """Return the janskys in one ``text``, and what they are divided by."""
    if text.casefold() == "jy/beam":  # The usual unit does not need Astropy's parser.
        return 1.0, _Denominator.BEAM
    if (unit := parse_unit(text)) is None:
        return None
    surface_brightness = units.Jy / units.arcsec**2
    for reference, denominator in (
        (units.Jy / units.beam, _Denominator.BEAM),
        (units.Jy / units.pix, _Denominator.PIXEL),
        (surface_brightness, _Denominator.SQUARE_ARCSEC),
    ):
        if unit.is_equivalent(reference):
            return float(unit.to(reference)), denominator
    if unit.is_equivalent(units.K):
        factor = unit.to(surface_brightness, equivalencies=units.brightness_temperature(1 * units.Hz))
        return float(factor), _Denominator.SQUARE_ARCSEC_AND_SQUARE_HZ
    return None
