"""A `CelestialWcs` behind Astropy's shared WCS interface (APE 14), for libraries such as reproject."""

from dataclasses import dataclass
from typing import Any

from astropy.coordinates import SkyCoord
from astropy.wcs.wcsapi import BaseLowLevelWCS, HighLevelWCSWrapper

from skysift.array_types import Floats
from skysift.coordinates.wcs import CelestialWcs


def make_grid_wcs(sky: CelestialWcs, x0: float, y0: float, step: float) -> HighLevelWCSWrapper:
    """Return the WCS of a grid whose pixel ``(i, j)`` is centred on ``(x0 + i step, y0 + j step)``.

    Unlike `CelestialWcs.wcs`, it is thread-safe and its world coordinates are ICRS for every frame.
    """
    return HighLevelWCSWrapper(_GridWcs(sky, x0, y0, step))


@dataclass
class _GridWcs(BaseLowLevelWCS):
    sky: CelestialWcs
    x0: float
    y0: float
    step: float

    pixel_n_dim = world_n_dim = 2
    world_axis_physical_types = ("pos.eq.ra", "pos.eq.dec")
    world_axis_units = ("deg", "deg")
    world_axis_object_components = (("sky", 0, "spherical.lon.degree"), ("sky", 1, "spherical.lat.degree"))

    @property
    def world_axis_object_classes(self) -> dict[str, tuple[Any, ...]]:
        return {"sky": (SkyCoord, (), {"frame": "icrs", "unit": "deg"})}

    def pixel_to_world_values(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        return self.sky.to_icrs(self.x0 + self.step * x, self.y0 + self.step * y)

    def world_to_pixel_values(self, ra: Floats, dec: Floats) -> tuple[Floats, Floats]:
        x, y = self.sky.to_pixel(ra, dec)
        return (x - self.x0) / self.step, (y - self.y0) / self.step
