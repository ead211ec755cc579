"""Identifies components by position, which survives a new search where a name or a number would not."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Indices
from skysift.coordinates.spherical import compute_separation_deg
from skysift.objects.outlines import get_object_tables
from skysift.photometry.components import Membership
from skysift.runs.folder import Run
from skysift.runs.label_entry import POSITION_PATTERN

#: A position identifies the nearest component within this many beams.
_MATCH_RADIUS_BEAMS = 1.5


class ComponentIndex:
    """The member components of a run's objects. A component is identified by its index in ``records``."""

    def __init__(self, run: Run) -> None:
        self.run, components = run, get_object_tables(run.table).components
        self.records = components[components["membership"] != Membership.UNRELATED]
        self._ids = self.records["object_id"].copy()

    @cached_property
    def _first_rows(self) -> Indices:
        ids, rows = np.unique(self.run.table["object_id"].value, return_index=True)
        first_rows = np.full(max(ids.max(initial=0), self._ids.max(initial=0)) + 1, -1)
        first_rows[ids] = rows
        return first_rows

    @cached_property
    def _file_numbers(self) -> Indices:
        return np.unique(self.run.table["file"].value, return_inverse=True)[1]

    def get_row(self, component: int) -> int:
        """Return the first row of the object that has ``component``."""
        return int(self._first_rows[self._ids[component]])

    def get_members(self, row: int) -> range:
        """Return the components of the object of ``row``, by decreasing peak."""
        object_id = self.run.table["object_id"][row]
        return range(*self._ids.searchsorted([object_id, object_id + 1]))

    def get_image_components(self, row: int) -> Indices:
        """Return the components of every object in the image of ``row``."""
        rows = self._first_rows[self._ids]
        return np.flatnonzero((rows >= 0) & (self._file_numbers[rows] == self._file_numbers[row]))

    def compute_distances(self, components: Indices | range, x: float, y: float) -> NDArray[np.float64]:
        """Return the distance in pixels from ``(x, y)`` to each of ``components``."""
        return np.hypot(self.records["x"][components] - x, self.records["y"][components] - y)

    def format_position(self, component: int) -> str:
        """Return ICRS degrees as ``"RA DEC"`` or, in an image with no WCS, ``"X Y px"``."""
        record = self.records[component]
        if np.isfinite(record["ra"]):
            return f"{record['ra']:.7f} {record['dec']:+.7f}"
        return f"{record['x']:.2f} {record['y']:.2f} px"

    def find_component(self, row: int, position: str) -> int | None:
        """Return the component at ``position`` in the image of ``row``, or None."""
        image = self.run.provenance.images.get(str(self.run.table["file"][row]))
        components = self.get_image_components(row)
        if not ((match := POSITION_PATTERN.fullmatch(position)) and image and image.beam_pix):
            return None
        first, second = float(match[1]), float(match[2])
        if match[3]:
            distances = self.compute_distances(components, first, second)
        else:
            ra, dec = self.records["ra"][components], self.records["dec"][components]
            distances = 3600 * compute_separation_deg(ra, dec, first, second) / (image.pixel_arcsec or np.nan)
        if not (distances <= _MATCH_RADIUS_BEAMS * image.beam_pix[0]).any():
            return None
        return int(components[np.nanargmin(distances)])
