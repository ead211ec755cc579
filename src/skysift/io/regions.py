"""Areas of the sky from DS9, CRTF and MOC files, which ``regions`` and ``mocpy`` parse."""

import os
import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
lazy import regions
lazy from astropy import units
lazy from astropy.coordinates import SkyCoord
lazy from astropy.wcs import WCS
lazy from mocpy import MOC
lazy from scipy.spatial import KDTree

from skysift.array_types import Floats
from skysift.coordinates.spherical import compute_separation_deg, from_vectors, to_unit_vectors
from skysift.errors import SkysiftError, format_error
from skysift.io.errors import prefix_errors_with_path, translate_decode_errors
from skysift.io.limits import check_limit

type Mask = NDArray[np.bool_]

#: ``regions`` parses a few thousand shapes a second.
MAX_SHAPE_COUNT = 100_000
MAX_FILE_BYTES = 2**28
#: A polygon's sides are great circles, which are straight only in a projection that ends at 90 degrees.
_MAX_POLYGON_RADIUS_DEG = 85
#: MOCs are compared with distances at this HEALPix order or a lower one, to limit the number of cells.
_MAX_BORDER_ORDER = 14
#: Within the 8 neighbours of a HEALPix cell lies all the sky within this many cell sizes of it.
_NEIGHBOUR_DEPTH = 0.6
#: Shapes that mark a position, and enclose no area.
_MARKERS = ("Point", "Line", "Text")


class Positions(NamedTuple):
    """Positions in ICRS degrees and in their image's pixels. Either pair may be NaN."""

    ra: Floats
    dec: Floats
    x: Floats
    y: Floats


class Area(Protocol):
    """A part of the sky, or of an image."""

    @property
    def needs_sky(self) -> bool:
        """Whether any of it is given in sky coordinates."""

    def locate(self, positions: Positions, margin_deg: float = 0, margin_pix: float = 0) -> tuple[Mask, Mask]:
        """Return whether each position is inside, and whether it may be within the margin of a boundary."""


class _Shape:
    """A shape in a plane: an image's pixels, or for a sky shape a projection about its centre, in degrees."""

    def __init__(self, region: Any) -> None:
        self.is_included = bool(region.meta.pop("include", True))
        self.is_on_sky, self._region = isinstance(region, regions.SkyRegion), region
        if not self.is_on_sky:
            return
        if hasattr(region, "vertices"):
            vertices = region.vertices.icrs
            self.centre = from_vectors(to_unit_vectors(vertices.ra.deg, vertices.dec.deg).sum(axis=0))
            self.radius_deg = compute_separation_deg(*self.centre, vertices.ra.deg, vertices.dec.deg).max()
            if self.radius_deg > _MAX_POLYGON_RADIUS_DEG:
                raise SkysiftError(
                    f"a polygon extends {self.radius_deg:.0f}° from its centre, and the limit is "
                    f"{_MAX_POLYGON_RADIUS_DEG}°: divide it, or give a MOC"
                )
        else:
            centre = region.center.icrs
            self.centre = centre.ra.deg, centre.dec.deg
            names = [prefix + name for prefix in ("", "outer_") for name in ("radius", "width", "height")]
            self.radius_deg = max(
                getattr(region, name).to_value("deg") for name in names if hasattr(region, name)
            )

    @cached_property
    def _projection(self) -> WCS:
        # ARC keeps distances from the centre, so a circle of any size is exact; TAN keeps great circles.
        code, projection = "TAN" if hasattr(self._region, "vertices") else "ARC", WCS(naxis=2)
        projection.wcs.ctype, projection.wcs.crval = [f"RA---{code}", f"DEC--{code}"], self.centre
        projection.wcs.cdelt, projection.wcs.radesys = [-1 / 3600, 1 / 3600], "ICRS"
        return projection

    @cached_property
    def _plane_region(self) -> Any:
        return self._region.to_pixel(self._projection) if self.is_on_sky else self._region

    def locate(self, first: Floats, second: Floats, margin: float) -> tuple[Mask, Mask]:
        """As `Area.locate`, for RA, Dec and degrees if the shape is on the sky, and otherwise for pixels."""
        x, y = self._projection.wcs_world2pix(first, second, 0) if self.is_on_sky else (first, second)
        is_inside = self._plane_region.contains(regions.PixCoord(x, y)) & np.isfinite(x)
        is_near, points = np.zeros(len(x), bool), x + 1j * y
        if self.is_on_sky:  # Neither projection stretches a distance by more than TAN does radially.
            margin *= 3600 / np.cos(np.radians(min(self.radius_deg, _MAX_POLYGON_RADIUS_DEG))) ** 2
        for vertices in _iter_polygons(self._plane_region) if margin else ():
            for start, side in zip(vertices, np.roll(vertices, -1) - vertices, strict=True):
                along = np.clip(((points - start) / (side or 1)).real, 0, 1)
                # A curve departs from the side of its polygon by under a fiftieth of that side.
                slack = 0 if hasattr(self._region, "vertices") or len(vertices) == 4 else abs(side) / 50
                is_near |= np.abs(points - start - along * side) <= margin + slack
        return is_inside, is_near


def _iter_polygons(region: Any) -> Iterator[NDArray[np.complex128]]:
    if hasattr(region, "vertices"):
        yield region.vertices.x + 1j * region.vertices.y
    elif isinstance(region, regions.CompoundPixelRegion):
        yield from _iter_polygons(region.region1)
        yield from _iter_polygons(region.region2)
    else:
        yield from _iter_polygons(region.to_polygon())


class _ShapeArea:
    """The union of the included shapes, or everything if there is none, less the excluded shapes."""

    def __init__(self, shapes: list[_Shape]) -> None:
        self._sky_shapes = [shape for shape in shapes if shape.is_on_sky]
        self._pixel_shapes = [shape for shape in shapes if not shape.is_on_sky]
        self._has_included = any(shape.is_included for shape in shapes)
        self.needs_sky = bool(self._sky_shapes)
        self._centres = to_unit_vectors(*np.reshape([shape.centre for shape in self._sky_shapes], (-1, 2)).T)
        self._radii_deg = np.array([shape.radius_deg for shape in self._sky_shapes])

    def locate(self, positions: Positions, margin_deg: float = 0, margin_pix: float = 0) -> tuple[Mask, Mask]:
        is_included = np.full(len(positions.x), not self._has_included)
        is_excluded, is_near = np.zeros((2, len(positions.x)), bool)
        for shape, indices in self._iter_candidates(positions, margin_deg):
            first, second = (
                values[indices] for values in (positions[:2] if shape.is_on_sky else positions[2:])
            )
            inside, near = shape.locate(first, second, margin_deg if shape.is_on_sky else margin_pix)
            (is_included if shape.is_included else is_excluded)[indices] |= inside
            is_near[indices] |= near
        return is_included & ~is_excluded, is_near

    def _iter_candidates(self, positions: Positions, margin_deg: float) -> Iterator[tuple[_Shape, NDArray]]:
        """Yield each shape with the indices of the positions that it could contain or adjoin."""
        for shape in self._pixel_shapes:
            yield shape, np.flatnonzero(np.isfinite(positions.x))
        valid = np.flatnonzero(np.isfinite(positions.ra + positions.dec))
        tree = KDTree(to_unit_vectors(positions.ra[valid], positions.dec[valid]), balanced_tree=False)
        chords = 2 * np.sin(np.radians(np.minimum(self._radii_deg + margin_deg, 180)) / 2)
        for index in np.flatnonzero(tree.query_ball_point(self._centres, chords, return_length=True)):
            yield self._sky_shapes[index], valid[tree.query_ball_point(self._centres[index], chords[index])]


class _MocArea:
    """A multi-order coverage map."""

    needs_sky = True

    def __init__(self, moc: MOC) -> None:
        self._moc = moc
        self._borders: dict[int, MOC] = {}

    def locate(self, positions: Positions, margin_deg: float = 0, margin_pix: float = 0) -> tuple[Mask, Mask]:
        is_inside, is_near = np.zeros((2, len(positions.x)), bool)
        if (is_valid := np.isfinite(positions.ra + positions.dec)).any():
            coordinates = SkyCoord(positions.ra[is_valid], positions.dec[is_valid], unit=units.deg)
            is_inside[is_valid] = self._moc.contains_skycoords(coordinates)
            if margin_deg:
                is_near[is_valid] = self._get_border(margin_deg).contains_skycoords(coordinates)
        return is_inside, is_near

    def _get_border(self, margin_deg: float) -> MOC:
        cell_deg = MOC.order_to_spatial_resolution(0).to_value("deg")
        order = int(np.clip(np.log2(_NEIGHBOUR_DEPTH * cell_deg / margin_deg), 0, _MAX_BORDER_ORDER))
        if order not in self._borders:
            inside, outside = (moc.to_order(order).extended() for moc in (self._moc, self._moc.complement()))
            self._borders[order] = inside.intersection(outside)
        return self._borders[order]


def read_area(source: str | os.PathLike[str]) -> Area:
    """Read a DS9 or CRTF region file, or a MOC as FITS, JSON or text. The content decides which it is."""
    path = Path(source)
    with prefix_errors_with_path(path):
        check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes")
        content = path.read_bytes()
        if content.startswith(b"SIMPLE"):
            with translate_decode_errors("MOC"):
                return _MocArea(MOC.load(str(path), format="fits"))
        with translate_decode_errors("region file"):
            text = "\n".join(content.decode("utf-8-sig", "replace").strip().splitlines())
        if re.match(r"\{|s?\s*\d+/", text):
            with translate_decode_errors("MOC"):
                return _MocArea(MOC.from_string(text, format="json" if text.startswith("{") else "ascii"))
        return _ShapeArea(_parse_shapes(text))


def _parse_shapes(text: str) -> list[_Shape]:
    check_limit(text.count("\n"), MAX_SHAPE_COUNT, "lines", "give a MOC")
    is_crtf = re.match(r"#\s*CRTF", text, re.IGNORECASE) or re.search(
        r"^[+-]?\s*\w+\s*\[\s*\[", text, re.MULTILINE
    )
    try:
        # The DS9 parser only warns of a line that it skips, and the area would then be wrong.
        with warnings.catch_warnings(action="error", category=UserWarning):
            parsed = regions.Regions.parse(text, format="crtf" if is_crtf else "ds9")
    except Exception as error:  # The parsers raise many types.
        reason = format_error(error)[:200].removesuffix(", skipping.")
        raise SkysiftError(
            f"is not a usable {'CRTF' if is_crtf else 'DS9'} region file ({reason})"
        ) from error
    shapes = [
        _Shape(region)
        for region in parsed
        if not type(region).__name__.startswith(_MARKERS) and region.meta.get("type") != "ann"
    ]
    if not shapes:
        raise SkysiftError("has no shape with an area, such as a circle, ellipse, box or polygon")
    return shapes
