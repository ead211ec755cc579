"""The sky that the outlines cover, as an IVOA Multi-Order Coverage map."""

import math
from pathlib import Path

import numpy as np
from astropy import units
from astropy.table import Table
lazy from mocpy import MOC

from skysift.coordinates.wcs import CelestialWcs
from skysift.errors import SkysiftError
from skysift.objects.outlines import Outline, get_object_tables
from skysift.runs.exports.outlines import iter_outlines
from skysift.runs.folder import Run

#: The side of a HEALPix cell of order 0, and the greatest order of a MOC.
_BASE_CELL_ARCSEC, _MAX_ORDER = math.degrees(math.sqrt(math.pi / 3)) * 3600, 29
#: Four samples in each pixel put at least one in every cell that is a pixel wide or more.
_SAMPLE_OFFSETS = np.array([[-0.25, -0.25, 0.25, 0.25], [-0.25, 0.25, -0.25, 0.25]])


def has_sky_outline(table: Table) -> np.ndarray:
    """Return which rows a MOC includes."""
    return (table["object_id"].value > 0) & np.isfinite(table["ra"].value)


def write_moc(run: Run, table: Table, path: Path) -> None:
    """Write the union of the rows' outlines as FITS, in cells one to two pixels wide."""
    get_object_tables(run.table)
    rows = table[has_sky_outline(table)]
    if len(table) and not len(rows):
        raise SkysiftError(
            f"{run.path}: no chosen row has an outline with sky coordinates, as a MOC requires"
        )
    parts = [_make_moc(outline, sky) for outline, sky in iter_outlines(run, rows) if outline and sky]
    MOC.new_empty(0).union(MOC.new_empty(0), *parts).save(str(path), format="fits", overwrite=True)


def _make_moc(outline: Outline, sky: CelestialWcs) -> MOC:
    y, x = outline.mask.nonzero()
    ra, dec = sky.to_icrs(
        np.add.outer(x + outline.x_min, _SAMPLE_OFFSETS[0]),
        np.add.outer(y + outline.y_min, _SAMPLE_OFFSETS[1]),
    )
    is_on_sky = np.isfinite(ra + dec)
    order = min(max(int(math.log2(_BASE_CELL_ARCSEC / sky.pixel_arcsec)), 0), _MAX_ORDER)
    return MOC.from_lonlat(ra[is_on_sky] * units.deg, dec[is_on_sky] * units.deg, max_norder=order)
