"""Restricting a search to a region: which pixels are measured, and which rows count."""

import hashlib
from dataclasses import dataclass
from math import ceil, sqrt
from pathlib import Path
from typing import Self

import numpy as np
lazy from scipy import ndimage

from skysift.array_types import Floats
from skysift.errors import SkysiftError
from skysift.io.errors import prefix_errors_with_path
from skysift.io.images.reader import Image
from skysift.measures.base import Pixels
from skysift.measures.resampling import Mask
from skysift.search.flags import Flag
from skysift.search.records.rows import Rows, make_unscored_rows
from skysift.search.tiling import BLOCK_PIX, TileSlices, get_binned_slices
lazy from skysift.io.regions import Area, Positions, read_area

#: Pixels this many beams outside the area are measured too, so that an object on its boundary is whole.
CONTEXT_BEAMS = 64


@dataclass(frozen=True)
class BlockMask:
    """A value for each square of `BLOCK_PIX` pixels. Unlike tiles, these do not depend on the workers."""

    blocks: Mask

    def dilate(self, margin_pix: float) -> Self:
        return type(self)(ndimage.maximum_filter(self.blocks, 2 * ceil(margin_pix / BLOCK_PIX) + 1))

    def intersects(self, region: TileSlices) -> bool:
        return bool(self.blocks[get_binned_slices(region, BLOCK_PIX)].any())

    def get_bounds(self, shape: tuple[int, int]) -> TileSlices:
        """Return the rectangle of an image of this ``shape`` that holds the mask, which is not empty."""
        rows, columns = (
            slice(BLOCK_PIX * int(indices.min()), min(BLOCK_PIX * (int(indices.max()) + 1), side))
            for indices, side in zip(self.blocks.nonzero(), shape, strict=True)
        )
        return rows, columns

    def blank_outside(self, pixels: Pixels, rows: slice, columns: slice) -> Pixels:
        """Return ``pixels``, which are those of ``rows`` and ``columns``, with NaN outside the mask."""
        if self.blocks[get_binned_slices((rows, columns), BLOCK_PIX)].all():
            return pixels
        y, x = (
            (part.start + np.arange(side)) // BLOCK_PIX
            for part, side in zip((rows, columns), pixels.shape, strict=True)
        )
        return np.where(self.blocks[np.ix_(y, x)], pixels, np.float32(np.nan))


@dataclass(frozen=True)
class SearchArea:
    """What is inside ``region`` and outside ``exclude``. ``digest`` changes with either file's content."""

    region: Area | None
    exclude: Area | None
    digest: str

    @classmethod
    def from_files(cls, region: str | None, exclude: str | None) -> Self | None:
        """Read the files. Returns None if neither is given."""
        if region is None and exclude is None:
            return None
        areas, digest = [], hashlib.sha256()
        for file in (region, exclude):
            with prefix_errors_with_path(file):
                areas.append(None if file is None else read_area(file))
                digest.update(hashlib.sha256(b"" if file is None else Path(file).read_bytes()).digest())
        return cls(areas[0], areas[1], digest.hexdigest()[:32])

    @property
    def needs_sky(self) -> bool:
        return any(area is not None and area.needs_sky for area in (self.region, self.exclude))

    def contains(self, positions: Positions, margin_deg: float = 0, margin_pix: float = 0) -> Mask:
        """Return whether each position is in the area, or with a margin whether it may be that near to it."""
        result = np.ones(len(positions.x), bool)
        if self.region is not None:
            result &= np.logical_or(*self.region.locate(positions, margin_deg, margin_pix))
        if self.exclude is not None:
            is_inside, is_near = self.exclude.locate(positions, margin_deg, margin_pix)
            result &= ~is_inside | is_near
        return result

    def contains_pixels(self, image: Image, x: Floats, y: Floats, margin_pix: float = 0) -> Mask:
        """As `contains`, for an image's pixels."""
        if image.sky is None:
            if self.needs_sky:
                raise SkysiftError("has no sky coordinates, and `region` or `exclude` is given in them")
            return self.contains(Positions(x * np.nan, y * np.nan, x, y), 0, margin_pix)
        positions, margin_deg = Positions(*image.sky.to_icrs(x, y), x, y), 0.0
        if not margin_pix:
            return self.contains(positions)
        jacobians = image.sky.compute_jacobian(x, y)
        is_on_sky = np.isfinite(jacobians).all(axis=(1, 2))
        margin_deg = margin_pix * np.linalg.norm(jacobians[is_on_sky], 2, axis=(1, 2)).max(initial=0) / 3600
        # A position off the sky may still be within the margin of one on it.
        return self.contains(positions, margin_deg, margin_pix) | ~is_on_sky

    def find_blocks(self, image: Image) -> BlockMask:
        """Return the blocks of ``image`` that may hold some of the area."""
        y, x = (np.indices([ceil(side / BLOCK_PIX) for side in image.shape]) + 0.5) * BLOCK_PIX - 0.5
        return BlockMask(
            self.contains_pixels(image, x.ravel(), y.ravel(), BLOCK_PIX / sqrt(2)).reshape(x.shape)
        )

    def find_excluded_rows(self, rows: Rows) -> Mask:
        """Return whether each row is on an image and outside the area, or lacks the position to tell."""
        is_on_image = np.isfinite(rows["x"])
        is_unknown = np.isnan(rows["ra"]) & self.needs_sky
        if is_on_image.any() and is_unknown[is_on_image].all():
            raise SkysiftError("no image has sky coordinates, and `region` or `exclude` is given in them")
        return is_on_image & (
            is_unknown | ~self.contains(Positions(*(rows[name] for name in Positions._fields)))
        )


def flag_excluded_rows(rows: Rows, is_excluded: Mask) -> None:
    """Remove all but the positions from these rows, in place, and flag them."""
    excluded = make_unscored_rows(int(is_excluded.sum()), Flag.EXCLUDED)
    for name in Positions._fields:
        excluded[name] = rows[name][is_excluded]
    rows[is_excluded] = excluded
