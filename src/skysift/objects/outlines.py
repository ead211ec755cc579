"""An object's outline as a mask and as a polygon."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from astropy.table import Row, Table
from numpy.typing import NDArray
lazy from contourpy import FillType, contour_generator
lazy from scipy.spatial import KDTree

from skysift.errors import SkysiftError
from skysift.measures.resampling import Records
from skysift.photometry.outline import decode_outline
from skysift.search.provenance import CandidateTable
from skysift.search.records.objects import ObjectTables

type Vertices = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Outline:
    """The pixels of one object, within their bounding box.

    Attributes
    ----------
    mask
        True on the object. ``mask[j, i]`` is the image's pixel ``(x_min + i, y_min + j)``.
    x_min, y_min
        The box's first column and row in the image, from 0.
    """

    mask: NDArray[np.bool_]
    x_min: int
    y_min: int

    @classmethod
    def from_runs(cls, runs: Records) -> Self:
        """Decode one object's records of the ``OUTLINES`` table."""
        x_min, y_min = int(runs["x_min"].min()), int(runs["y"].min())
        shape = int(runs["y"].max()) - y_min + 1, int(runs["x_max"].max()) - x_min + 1
        return cls(decode_outline(runs, x_min, y_min, shape), x_min, y_min)

    @property
    def slices(self) -> tuple[slice, slice]:
        """The box in the image, so that ``pixels[outline.slices][outline.mask]`` are the object's values."""
        height, width = self.mask.shape
        return slice(self.y_min, self.y_min + height), slice(self.x_min, self.x_min + width)

    def to_polygon(self) -> Vertices:
        """Return the boundary as an ``(n, 2)`` array of the image's ``(x, y)``.

        Holes are filled. Separate islands are joined by lines of zero width, to make one polygon.
        """
        generator = contour_generator(z=np.pad(self.mask, 1), fill_type=FillType.OuterOffset)
        boundaries, offsets = generator.filled(0.5, 2)[:2]
        islands = [
            _remove_collinear_vertices(np.asarray(points)[: np.asarray(starts)[1] - 1])
            for points, starts in zip(boundaries, offsets, strict=True)
        ]
        return _join_islands(islands) + np.array([self.x_min - 1, self.y_min - 1])


def _remove_collinear_vertices(vertices: Vertices) -> Vertices:
    edges = np.diff(np.concatenate([vertices[-1:], vertices, vertices[:1]]), axis=0)
    return vertices[edges[:-1, 0] * edges[1:, 1] != edges[:-1, 1] * edges[1:, 0]]


def _join_islands(islands: list[Vertices]) -> Vertices:
    """Insert each island, from the largest, at the nearest vertex of those before it."""
    islands = sorted(islands, key=lambda island: np.ptp(island, axis=0).prod(), reverse=True)
    polygon = islands[0]
    for index, island in enumerate(islands[1:], 1):
        # An island inside a filled hole is already enclosed, and the even-odd rule would exclude it. The
        # first test is faster, but ambiguous for a vertex on a joining line.
        if _is_inside(island[0], polygon) and any(_is_inside(island[0], other) for other in islands[:index]):
            continue
        distances, nearest = KDTree(polygon).query(island)
        start = int(distances.argmin())
        joint = nearest[start]
        polygon = np.concatenate([polygon[: joint + 1], island[start:], island[: start + 1], polygon[joint:]])
    return polygon


def _is_inside(point: Vertices, polygon: Vertices) -> bool:
    offsets = (polygon - point) @ (1, 1j)
    return bool(abs(np.angle(np.roll(offsets, 1) * offsets.conj()).sum()) > np.pi)


def get_object_tables(table: Table) -> ObjectTables:
    """Return the outlines and components that ``table`` refers to, or raise `SkysiftError`."""
    provenance = table.provenance if isinstance(table, CandidateTable) else None
    if provenance is None:
        raise SkysiftError(
            "this table has no link to its objects; use the table from `scan`, `score` or `open_run`, "
            "or a slice of it"
        )
    if provenance.objects is None:
        raise SkysiftError("this run has format version 1, which stores no objects; repeat its search")
    if "object_id" not in table.colnames:
        raise SkysiftError("this table lacks the column object_id")
    return provenance.objects


def get_outline(row: Row) -> Outline:
    """Return the pixels of a row's object.

    Parameters
    ----------
    row
        One row of a table from `skysift.scan` or `skysift.score`, or of ``open_run(...).table``.

    Raises
    ------
    SkysiftError
        If the row's ``object_id`` is 0, or its run has format version 1.
    """
    if not isinstance(row, Row):
        raise SkysiftError("get_outline takes one row of a table of candidates, such as table[0]")
    runs = get_object_tables(row.table).get_outline(int(row["object_id"]))
    if not len(runs):
        raise SkysiftError(f"this row has no outline: its object_id is {row['object_id']}")
    return Outline.from_runs(runs)
