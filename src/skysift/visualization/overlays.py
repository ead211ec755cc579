"""Images from other bands or surveys: which of them cover a candidate, and their pixels on its stamp."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray
lazy from reproject import reproject_interp
lazy from scipy.spatial import KDTree

from skysift.coordinates.spherical import Floats, to_unit_vectors
from skysift.coordinates.wcs import CelestialWcs
from skysift.errors import SkysiftError
from skysift.io.images.reader import Image, list_images, open_image
from skysift.visualization.stamp_reader import Stamp
from skysift.visualization.stamps import MAX_SIDE, StampGrid, read_stamp
lazy from skysift.coordinates.grid_wcs import make_grid_wcs

#: Each plane of a cube is an overlay, as in a survey's multi-band cutout. A spectral cube has more.
MAX_PLANE_COUNT = 8
_PREVIEW_SUFFIXES = (".png", ".jpg", ".jpeg")
#: Footprints are sampled at this many positions along each axis.
_SAMPLE_COUNT = 9
#: An overlay must have data within this distance of a candidate. A saturated core may be blank.
_DATA_RADIUS_PIX = 16


class OverlayStamp(NamedTuple):
    """An overlay's pixels over the area of a `Stamp`, in its orientation, and NaN where there are none."""

    pixels: NDArray[np.floating]
    name: str
    unit: str


@dataclass(frozen=True)
class Overlay:
    """One image with celestial coordinates."""

    image: Image
    sky: CelestialWcs
    name: str

    def contains_positions(self, ra: Any, dec: Any) -> NDArray[np.bool_]:
        """Return which ICRS positions are inside the image's bounds."""
        x, y = self.sky.to_pixel(ra, dec)
        height, width = self.image.shape
        return (x >= -0.5) & (x <= width - 0.5) & (y >= -0.5) & (y <= height - 0.5)

    def has_data_near(self, ra: float, dec: float) -> bool:
        """Return whether an ICRS position is inside the image, and not in a blank area of it."""
        if not self.contains_positions(ra, dec):
            return False
        x, y = map(float, self.sky.to_pixel(ra, dec))
        pixels = read_stamp(self.image, StampGrid.from_centre(x, y, 2 * _DATA_RADIUS_PIX))
        return bool(np.isfinite(pixels).any())

    def reproject_onto(self, stamp: Stamp) -> OverlayStamp:
        """Read the area of ``stamp``, and interpolate it at this image's resolution, up to `MAX_SIDE`."""
        assert stamp.image.sky is not None
        width_pix = len(stamp.pixels) * stamp.step
        scale = stamp.image.sky.pixel_arcsec / self.sky.pixel_arcsec
        side = int(np.clip(2 * width_pix * scale, len(stamp.pixels), MAX_SIDE))
        pixels = np.full((side, side), np.nan, np.float32)
        if grid := self._find_enclosing_grid(*_sample_stamp_positions(stamp)):
            x0, y0 = (float(grid.get_bin_centres(start)[0]) for start in (grid.left, grid.top))
            step = width_pix / side
            offset = (step - stamp.step) / 2
            pixels[:] = reproject_interp(
                (read_stamp(self.image, grid), make_grid_wcs(self.sky, x0, y0, grid.step)),
                make_grid_wcs(stamp.image.sky, stamp.x0 + offset, stamp.y0 + offset, step),
                shape_out=pixels.shape,
                roundtrip_coords=False,
                return_footprint=False,
            )
        return OverlayStamp(pixels, self.name, self.image.unit)

    def _find_enclosing_grid(self, ra: Floats, dec: Floats) -> StampGrid | None:
        """Return a grid around the positions, clipped to the image. Its bins average finer pixels."""
        points = np.column_stack(self.sky.to_pixel(ra.ravel(), dec.ravel()))
        points = points[np.isfinite(points).all(axis=1)].clip(0, self.image.shape[::-1])
        if not len(points):
            return None
        low, high = points.min(axis=0), points.max(axis=0)
        x, y = (low + high) / 2
        # The margin keeps the interpolation inside the grid.
        return StampGrid.from_centre(x, y, ceil(1.02 * (high - low).max()) + 6)

    def compute_bounding_sphere(self) -> tuple[Floats, float]:
        """Return the centre and radius of a sphere that contains the unit vector of every pixel."""
        y, x = (np.linspace(-0.5, length - 0.5, _SAMPLE_COUNT) for length in self.image.shape)
        vectors = to_unit_vectors(*self.sky.to_icrs(x, y[:, None])).reshape(-1, 3)
        if not np.isfinite(vectors).all():  # An all-sky projection.
            return np.zeros(3), 2.0
        centre = vectors.mean(axis=0)
        return centre, 1.1 * float(np.linalg.norm(vectors - centre, axis=1).max())


class OverlaySet:
    """The user's overlays, indexed by position. Each header is read once, here. Thread-safe.

    Parameters
    ----------
    sources
        An image, a directory of images, or a list of either, as `skysift.scan` accepts.

    Raises
    ------
    SkysiftError
        If an image cannot be read or has no celestial coordinates.
    """

    def __init__(self, sources: Any) -> None:
        self._overlays = [overlay for source in _list_sources(sources) for overlay in _open_overlays(source)]
        if not self._overlays:
            raise SkysiftError("`overlay` names no image")
        spheres = [overlay.compute_bounding_sphere() for overlay in self._overlays]
        self._centres, self._radii = map(np.array, zip(*spheres, strict=True))

    def find_covering(self, stamp: Stamp) -> list[Overlay]:
        """Return the overlays with data at the centre of ``stamp``: by area covered, then as given."""
        if stamp.image.sky is None:
            return []
        ra, dec = _sample_stamp_positions(stamp)
        centre = ra[_SAMPLE_COUNT // 2, _SAMPLE_COUNT // 2], dec[_SAMPLE_COUNT // 2, _SAMPLE_COUNT // 2]
        is_near = np.linalg.norm(self._centres - to_unit_vectors(*centre), axis=1) <= self._radii
        overlays = [self._overlays[index] for index in np.flatnonzero(is_near)]
        return sorted(
            (overlay for overlay in overlays if overlay.has_data_near(*centre)),
            key=lambda overlay: -overlay.contains_positions(ra, dec).sum(),
        )

    def check_coverage(self, table: Table) -> int:
        """Return how many rows lie inside an overlay's bounds. Raises SkysiftError if all lie outside."""
        ra, dec = (np.asarray(table[name], float) for name in ("ra", "dec"))
        ra, dec = ra[np.isfinite(ra + dec)], dec[np.isfinite(ra + dec)]
        tree, is_covered = KDTree(to_unit_vectors(ra, dec)), np.zeros(len(ra), bool)
        for overlay, centre, radius in zip(self._overlays, self._centres, self._radii, strict=True):
            indices = np.array(tree.query_ball_point(centre, radius), np.intp)
            is_covered[indices] |= overlay.contains_positions(ra[indices], dec[indices])
        if len(table) and not is_covered.any():
            cause = "" if len(ra) else ", because no candidate has sky coordinates"
            others = " or any other overlay" * (len(self._overlays) > 1)
            raise SkysiftError(f"no candidate lies on {self._overlays[0].image.file}{others}{cause}")
        return int(is_covered.sum())


def _sample_stamp_positions(stamp: Stamp) -> tuple[Floats, Floats]:
    """Return RA and Dec on a regular grid from edge to edge of ``stamp``."""
    assert stamp.image.sky is not None
    offsets = np.linspace(-0.5, len(stamp.pixels) - 0.5, _SAMPLE_COUNT) * stamp.step
    return stamp.image.sky.to_icrs(stamp.x0 + offsets, stamp.y0 + offsets[:, None])


def _list_sources(sources: Any) -> list[Any]:
    """Expand directories, without the PNG and JPEG previews that archives supply with their FITS files."""
    if isinstance(sources, list):
        return [image for source in sources for image in _list_sources(source)]
    images = list_images(sources)
    usable = [
        image
        for image in images
        if not (isinstance(image, Path) and image.suffix.lower() in _PREVIEW_SUFFIXES)
    ]
    return usable or images


def _open_overlays(source: Any) -> Iterator[Overlay]:
    images = _open_planes(source)
    for index, image in enumerate(images):
        if image.sky is None:
            notes = "".join(f" ({note})" for note in image.notes[:1])
            raise SkysiftError(f"{image.file}: an overlay needs sky coordinates, and this has none{notes}")
        yield Overlay(image, image.sky, PurePath(image.file).name + f" [{index}]" * (len(images) > 1))


def _open_planes(source: Any) -> list[Image]:
    with suppress(SkysiftError):  # A cube has no default plane. Any other error recurs for plane 0.
        return [open_image(source, name="overlay")]
    images = [open_image(source, plane=0, name="overlay")]
    with suppress(SkysiftError):  # Raised after the last plane.
        while len(images) <= MAX_PLANE_COUNT:
            images.append(open_image(source, plane=len(images), name="overlay"))
    if len(images) > MAX_PLANE_COUNT:
        raise SkysiftError(
            f"{images[0].file}: an overlay may have up to {MAX_PLANE_COUNT} planes; "
            "save one plane or a moment map of this cube"
        )
    return images
