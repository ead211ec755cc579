"""The convex hull, moments and components of each row's object, in a plane of its own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Floats
from skysift.measures.resampling import Mask, Records
from skysift.photometry.components import Membership
from skysift.search.records.objects import ObjectTables, gather_ranges

#: Unit vectors, as complex numbers. A hull is its greatest extent along each of them.
DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32)
#: Positions are complex numbers ``x + iy``. The second moments are of the outline's area about its centroid,
#: and ``beam`` is the FWHM.
SHAPE = np.dtype(
    [("centre", "c16"), ("hull", "f8", len(DIRECTIONS))]
    + [(name, "f8") for name in ("xx", "xy", "yy", "beam")]
)
#: A scan's centre weights pixels by the root of their brightness. This fraction of the way from the outline's
#: centroid to that of its components approximates it.
_COMPONENT_WEIGHT = 0.3
#: A component of the shape at ``index``. ``relative_peak`` is 1 for the brightest.
PEAK = np.dtype([("index", "i8"), ("position", "c16"), ("relative_peak", "f8")])


class Shapes(NamedTuple):
    """`SHAPE` records, and `PEAK` records in order of ``index``."""

    records: Records
    peaks: Records

    def contains(self, indices: NDArray[np.intp], positions: NDArray[np.complex128]) -> Mask:
        """Return whether each position is in the hull of the shape at its index."""
        is_inside = np.ones(len(indices), bool)
        for direction, extents in zip(DIRECTIONS, self.records["hull"].T, strict=True):
            is_inside &= (positions / direction).real <= extents[indices]
        return is_inside


def compute_hull_areas(hulls: Floats) -> Floats:
    """Return the area of each hull, from its row of extents along `DIRECTIONS`."""
    step = DIRECTIONS[1]
    sides = (np.roll(hulls, 1, axis=1) + np.roll(hulls, -1, axis=1) - 2 * step.real * hulls) / step.imag
    return (hulls * sides).sum(axis=1) / 2


def make_discs(radii: Floats, beams: Floats) -> Shapes:
    """Return discs about the origin, for rows with no outline."""
    records = np.zeros(len(radii), SHAPE)
    records["hull"], records["beam"] = radii[:, None], beams
    records["xx"] = records["yy"] = radii**2 / 4
    return Shapes(records, np.empty(0, PEAK))


def measure_shapes(objects: ObjectTables, object_ids: NDArray[np.int64], beams_pix: Floats) -> Shapes:
    """Return the shapes of these objects, in the pixels of their images."""
    records = np.zeros(len(object_ids), SHAPE)
    runs, owners = _gather_objects(objects.outlines, object_ids)
    starts = np.searchsorted(owners, np.arange(len(records)))
    x, y, length = (runs["x_min"] + runs["x_max"]) / 2, runs["y"], runs["x_max"] - runs["x_min"] + 1.0
    for k, direction in enumerate(DIRECTIONS):
        extents = (
            x * direction.real + y * direction.imag + (length * abs(direction.real) + abs(direction.imag)) / 2
        )
        records["hull"][:, k] = np.maximum.reduceat(extents, starts)

    def average(values: Floats) -> Floats:
        return np.add.reduceat(length * values, starts) / np.add.reduceat(length, starts)

    records["centre"], records["beam"] = average(x) + 1j * average(y), beams_pix
    dx, dy = x - records["centre"].real[owners], y - records["centre"].imag[owners]
    records["xx"], records["yy"] = average(dx**2 + length**2 / 12), average(dy**2 + 1 / 12)
    records["xy"] = average(dx * dy)

    components, owners = _gather_objects(objects.components, object_ids)
    is_member = (components["membership"] == Membership.MEMBER) & (components["peak"] > 0)
    components, owners = components[is_member], owners[is_member]
    peaks = np.empty(len(components), PEAK)
    peaks["index"], peaks["position"] = owners, components["x"] + 1j * components["y"]
    peaks["relative_peak"] = components["peak"] / components["peak"][np.searchsorted(owners, owners)]
    offsets, totals = (
        np.zeros(len(records), complex),
        np.bincount(owners, peaks["relative_peak"], len(records)),
    )
    np.add.at(offsets, owners, peaks["relative_peak"] * (peaks["position"] - records["centre"][owners]))
    records["centre"] += _COMPONENT_WEIGHT * offsets / np.maximum(totals, 1)
    return Shapes(records, peaks)


def _gather_objects(records: Records, object_ids: NDArray[np.int64]) -> tuple[Records, NDArray[np.intp]]:
    """Return the records of these objects, and the index in ``object_ids`` of each."""
    indices, owners = gather_ranges(*np.searchsorted(records["object_id"], [object_ids, object_ids + 1]))
    return records[indices], owners
