"""The outline of each exported row, with the WCS that puts it on the sky."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from astropy.table import Table

from skysift.coordinates.wcs import CelestialWcs
from skysift.objects.outlines import Outline
from skysift.runs.exports.decisions import get_export_provenance
from skysift.runs.folder import Run


class RowOutline(NamedTuple):
    """``outline`` is None for a row with no object. ``sky`` is None then too, or if there is no WCS."""

    outline: Outline | None
    sky: CelestialWcs | None


def iter_outlines(run: Run, table: Table) -> Iterator[RowOutline]:
    """Yield the outline of each row of ``table``."""
    read_wcs, objects = cache(run.read_wcs), get_export_provenance(run, table).objects
    ids = table["object_id"].tolist() if "object_id" in table.colnames else [0] * len(table)
    for object_id, file in zip(ids, table["file"].tolist(), strict=True):
        if object_id and objects:
            yield RowOutline(Outline.from_runs(objects.get_outline(object_id)), read_wcs(file))
        else:
            yield RowOutline(None, None)
