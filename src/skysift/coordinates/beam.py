"""The restoring beam: as users give it, on the sky, and in pixels."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skysift.array_types import Floats
from skysift.errors import SkysiftError
lazy from skysift.coordinates.wcs import CelestialWcs

ARCSEC_PER_UNIT = {
    **dict.fromkeys(("arcsec", "arcsecs", "arcsecond", "arcseconds", "asec", '"', "''", "″"), 1.0),
    **dict.fromkeys(("arcmin", "arcmins", "arcminute", "arcminutes", "amin", "'", "′"), 60.0),
    **dict.fromkeys(("deg", "degree", "degrees", "°"), 3600.0),
    "mas": 1e-3,
    "rad": math.degrees(3600),
}
_PIXEL_UNITS = ("px", "pix", "pixel", "pixels")
_UNIT_PATTERN = "|".join(sorted([*ARCSEC_PER_UNIT, *_PIXEL_UNITS], key=len, reverse=True))
_QUANTITY_PATTERN = rf"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)(?: ?({_UNIT_PATTERN}))?"
_BEAM_PATTERN = re.compile(
    rf"{_QUANTITY_PATTERN}(?:(?: ?[,x×] ?| ){_QUANTITY_PATTERN}(?:(?: ?, ?| ){_QUANTITY_PATTERN})?)?",
    re.ASCII,
)
_USAGE = "give 5.4 (arcsec), 6.4,5.4,0 (major and minor in arcsec, angle in degrees) or 3px"
#: The range of valid widths, in arcseconds or pixels.
_WIDTH_RANGE = (1e-7, 648_000.0)


class PixelBeam(NamedTuple):
    """A `Beam` on an image's pixel grid: FWHMs, and the major axis's angle from +x towards +y."""

    major_pix: float
    minor_pix: float
    angle_deg: float = 0.0

    @property
    def mean_fwhm_pix(self) -> float:
        """The FWHM of the circular beam with the same area. This is "one beam" in sizes."""
        return math.sqrt(self.major_pix * self.minor_pix)


class PixelBeamArrays(NamedTuple):
    """The fields of `PixelBeam` at many positions."""

    major_pix: Floats
    minor_pix: Floats
    angle_deg: Floats


@dataclass(frozen=True)
class Beam:
    """A Gaussian beam.

    Attributes
    ----------
    major, minor
        Full widths at half maximum, in ``unit``.
    pa_deg
        Position angle of the major axis, from north through east. In pixels it runs from +y towards
        −x, which is the same on an image with north up and east to the left.
    unit
        "arcsec" or "px".
    """

    major: float
    minor: float
    pa_deg: float = 0.0
    unit: str = "arcsec"

    def __post_init__(self) -> None:
        if not all(_WIDTH_RANGE[0] <= width <= _WIDTH_RANGE[1] for width in (self.major, self.minor)):
            raise SkysiftError(
                f"the beam is {self.major:g} × {self.minor:g} {self.unit}; "
                f"expected widths from {_WIDTH_RANGE[0]:g} to {_WIDTH_RANGE[1]:g}"
            )
        if self.minor > self.major:
            raise SkysiftError(
                f"the beam's minor axis, {self.minor:g}, exceeds its major axis, {self.major:g}"
            )
        if not math.isfinite(self.pa_deg):
            raise SkysiftError("the beam's position angle is not a number")

    def __str__(self) -> str:
        """Format the beam so that `parse_beam` restores it exactly."""
        unit = "px" if self.unit == "px" else ""
        major, minor, angle = (
            repr(float(n)).removesuffix(".0") for n in (self.major, self.minor, self.pa_deg)
        )
        return f"{major}{unit}" if (minor, angle) == (major, "0") else f"{major}{unit},{minor}{unit},{angle}"

    def describe(self) -> str:
        """Format the beam for display, rounded."""
        unit = "″" if self.unit == "arcsec" else " px"
        major, minor = f"{self.major:.4g}{unit}", f"{self.minor:.4g}{unit}"
        return major if major == minor else f"{major} × {minor} at {self.pa_deg:.1f}°"

    def to_pixels(self, sky: CelestialWcs | None) -> PixelBeam:
        """Return the beam on the pixel grid of ``sky``."""
        if self.unit == "px":
            return PixelBeam(self.major, self.minor, (self.pa_deg + 90) % 180)
        if sky is None:
            raise SkysiftError(
                'the image has no sky coordinates, so give the beam in pixels, as in `beam="3px"`'
            )
        return _to_pixel_beam(self, *sky.matrix[0], *sky.matrix[1])

    def to_local_pixels(self, sky: CelestialWcs | None, x: ArrayLike, y: ArrayLike) -> PixelBeamArrays:
        """Like `to_pixels`, through the Jacobian of ``sky`` at each pixel position; NaN off the sky."""
        if self.unit == "px" or sky is None:
            return PixelBeamArrays(
                *(np.full(np.broadcast(x, y).shape, value, float) for value in self.to_pixels(sky))
            )
        return self._transform_to_pixels(sky.compute_jacobian(x, y))

    def _transform_to_pixels(self, jacobian: Floats) -> PixelBeamArrays:
        (a, b), (c, d) = np.moveaxis(jacobian, (-2, -1), (0, 1))
        with np.errstate(all="ignore"):  # np.linalg.inv would raise for one singular matrix among many.
            inverse = np.moveaxis(np.array([[d, -b], [-c, a]]) / (a * d - b * c), (0, 1), (-2, -1))
            return PixelBeamArrays(*_transform_ellipse((self.major, self.minor, 90 - self.pa_deg), inverse))

    @classmethod
    def from_pixels(cls, major: float, minor: float, angle_deg: float, sky: CelestialWcs | None) -> Beam:
        """Invert `to_pixels`. Without a ``sky`` the beam stays in pixels."""
        if sky is None:
            return cls(float(major), float(minor), float(angle_deg) % 180 - 90, "px")
        major, minor, from_east = map(float, _transform_ellipse((major, minor, angle_deg), sky.matrix))
        return cls(major, minor, 90 - from_east if major > minor else 0.0)

    def to_header_cards(self) -> dict[str, float]:
        """Return BMAJ, BMIN and BPA in degrees. A beam in pixels has none."""
        if self.unit == "px":
            return {}
        return {"BMAJ": self.major / 3600, "BMIN": self.minor / 3600, "BPA": self.pa_deg}


@lru_cache(maxsize=256)  # The cutouts of a survey share their beam and pixel scale.
def _to_pixel_beam(beam: Beam, *matrix_terms: float) -> PixelBeam:
    return PixelBeam(*map(float, beam._transform_to_pixels(np.reshape(matrix_terms, (2, 2)))))


def _transform_ellipse(
    ellipse: tuple[float, float, float], matrix: ArrayLike
) -> tuple[Floats, Floats, Floats]:
    """Map an ellipse through matrices of shape ``(..., 2, 2)``. Angles run from axis 0 towards axis 1."""
    major, minor, angle_deg = ellipse
    (a, b), (c, d) = np.moveaxis(np.asarray(matrix), (-2, -1), (0, 1))
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    # With the two mapped axes as complex numbers, the sum of their squares has twice the position angle.
    first_axis = major * (a * cos + b * sin + 1j * (c * cos + d * sin))
    second_axis = minor * (b * cos - a * sin + 1j * (d * cos - c * sin))
    elongation, trace = first_axis**2 + second_axis**2, abs(first_axis) ** 2 + abs(second_axis) ** 2
    axis_product = major * minor * abs(a * d - b * c)
    is_circular = abs(elongation) <= 1e-9 * trace
    mapped_major = np.sqrt(np.where(is_circular, axis_product, (trace + abs(elongation)) / 2))
    return (
        mapped_major,
        np.where(is_circular, mapped_major, axis_product / mapped_major),
        np.where(is_circular, 0.0, np.angle(elongation, deg=True) / 2 % 180),
    )


def parse_beam(beam: Any) -> Beam:
    """Parse a beam in any form that users give.

    Parameters
    ----------
    beam
        Text such as ``"5.4"``, ``"6.4,5.4,0"``, ``"0.75arcmin"`` or ``"3px"``; a number or Quantity; a
        sequence of major, minor and optionally position angle; or a ``radio_beam.Beam``. Bare widths are
        in arcseconds, and a bare angle is in degrees.

    Examples
    --------
    >>> print(parse_beam("6.4,5.4,30").describe())
    6.4″ × 5.4″ at 30.0°
    """
    if isinstance(beam, Beam):
        return beam
    if all(hasattr(beam, part) for part in ("major", "minor", "pa")):
        beam = (beam.major, beam.minor, beam.pa)
    if not isinstance(beam, str):
        parts = beam if isinstance(beam, tuple | list) or getattr(beam, "ndim", 0) == 1 else [beam]
        beam = ",".join(_format_quantity(part) for part in parts)
    match = _BEAM_PATTERN.fullmatch(" ".join(beam.lower().replace("−", "-").split()))
    if match is None:
        raise SkysiftError(f"cannot understand the beam {beam[:60]!r}: {_USAGE}")
    major, major_unit, minor, minor_unit, angle, angle_unit = match.groups()
    if angle_unit in _PIXEL_UNITS and not (major_unit or minor_unit):  # 4,3,30px
        major_unit, angle_unit = angle_unit, None
    major_unit, minor_unit = major_unit or minor_unit, minor_unit or major_unit
    if (major_unit in _PIXEL_UNITS) != (minor_unit in _PIXEL_UNITS) or angle_unit in _PIXEL_UNITS:
        raise SkysiftError(f"the beam {beam[:60]!r} mixes pixels and angles: {_USAGE}")
    return Beam(
        float(major) * ARCSEC_PER_UNIT.get(major_unit, 1),
        float(minor or major) * ARCSEC_PER_UNIT.get(minor_unit, 1),
        float(angle or 0) * (ARCSEC_PER_UNIT.get(angle_unit, 3600) / 3600),
        "px" if major_unit in _PIXEL_UNITS else "arcsec",
    )


def _format_quantity(part: Any) -> str:
    """Format a number or scalar Quantity as text, so that one grammar parses every form."""
    if hasattr(part, "unit") and part.ndim == 0:
        if part.unit.is_equivalent("deg") and str(part.unit) not in ARCSEC_PER_UNIT:
            part = part.to("arcsec")
        return f"{float(part.value)!r}{part.unit}"
    return repr(float(part)) if isinstance(part, Real) and not isinstance(part, bool) else str(part)
