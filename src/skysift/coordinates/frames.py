"""Conversion between ICRS and other celestial frames, at the cost of one matrix product."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from astropy import coordinates, units

from skysift.array_types import Floats
from skysift.coordinates.spherical import from_vectors, to_unit_vectors


class Frame(NamedTuple):
    """ICRS, FK5, FK4, FK4-NO-E, Galactic, Supergalactic or Ecliptic, with an equinox where one applies."""

    system: str = "ICRS"
    equinox: float | None = None

    def __str__(self) -> str:
        return self.system if self.equinox is None else f"{self.system} {self._format_epoch()}"

    def to_icrs(self, longitude: ArrayLike, latitude: ArrayLike) -> tuple[Floats, Floats]:
        """Convert positions in this frame to ICRS, in degrees."""
        rotation, shift = _compute_transform(self)
        return from_vectors(to_unit_vectors(longitude, latitude) @ rotation + shift)

    def from_icrs(self, ra: ArrayLike, dec: ArrayLike) -> tuple[Floats, Floats]:
        """Convert ICRS positions to this frame, in degrees."""
        rotation, shift = _compute_transform(self)
        return from_vectors((to_unit_vectors(ra, dec) - shift) @ rotation.T)

    def _format_epoch(self) -> str:
        return f"{'B' if self.system.startswith('FK4') else 'J'}{self.equinox:g}"


@lru_cache(maxsize=64)
def _compute_transform(frame: Frame) -> tuple[Floats, Floats]:
    """Derive the transform from Astropy's ICRS positions of the frame's six axis directions.

    A ``SkyCoord`` transform takes milliseconds, more than scoring a cutout. The directions' differences
    give the rotation, and their sum the E-terms of aberration, which in FK4 offset every direction.
    """
    if frame.system == "ICRS":
        return np.eye(3), np.zeros(3)
    axis_directions = coordinates.UnitSphericalRepresentation(
        [0, 90, 0, 180, 270, 0] * units.deg, [0, 0, 90, 0, 0, -90] * units.deg
    )
    icrs = _to_astropy_frame(frame).realize_frame(axis_directions).transform_to(coordinates.ICRS())
    vectors = to_unit_vectors(icrs.ra.deg, icrs.dec.deg)
    return (vectors[:3] - vectors[3:]) / 2, vectors.sum(axis=0) / 4


def _to_astropy_frame(frame: Frame) -> coordinates.BaseCoordinateFrame:
    name = {"FK4-NO-E": "FK4NoETerms", "Ecliptic": "BarycentricMeanEcliptic"}.get(frame.system, frame.system)
    return getattr(coordinates, name)(**({} if frame.equinox is None else {"equinox": frame._format_epoch()}))
