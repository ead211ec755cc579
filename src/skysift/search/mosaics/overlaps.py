"""Measuring how the outlines of objects from different mosaics overlap on the sky."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from skysift.array_types import Floats, Indices
from skysift.coordinates.spherical import to_unit_vectors
from skysift.measures.resampling import Mask, Records
from skysift.search.records.footprint import CUT_DEPTH_PIX, SAMPLE_COUNT, Footprint
from skysift.search.records.objects import OUTLINE_RUN, ObjectTables, gather_ranges
from skysift.search.records.rows import Rows

#: Noise moves a small object by up to this many pixels. A row with no outline is a box of this half-side.
POSITION_TOLERANCE_PIX = 3
#: How one row of a pair lies on the other's mosaic. ``covered`` is the fraction of its outline inside the
#: other's outline, ``outside`` the fraction outside that image, and ``continued`` the fraction of its cut
#: (see `Footprint`) inside the other's outline.
OVERLAP = np.dtype([("covered", "f4"), ("outside", "f4"), ("continued", "f4")])
#: Pixel coordinates are packed into keys with this stride. It exceeds the side of any image that is read.
_AXIS_STRIDE = 2**21


@dataclass(frozen=True)
class SurveyRows:
    """The rows of all mosaics, in order of ``image_indices``, which index ``footprints``."""

    rows: Rows
    objects: ObjectTables
    image_indices: Indices
    footprints: list[Footprint]

    @cached_property
    def pixel_arcsec(self) -> Floats:
        """The pixel size of each row's image; NaN without sky coordinates."""
        sizes = [footprint.sky.pixel_arcsec if footprint.sky else np.nan for footprint in self.footprints]
        return np.array(sizes)[self.image_indices]

    @cached_property
    def radius_arcsec(self) -> Floats:
        """The distance from each row's position to the farthest corner of its bounding box."""
        rows = self.rows
        width, height = (
            np.maximum(rows[axis] - rows[f"{axis}_min"], rows[f"{axis}_max"] - rows[axis]) for axis in "xy"
        )
        radius_pix = np.where(rows["object_id"] > 0, np.hypot(width, height), 0)
        return np.maximum(radius_pix, POSITION_TOLERANCE_PIX) * self.pixel_arcsec

    @cached_property
    def _first_runs(self) -> Indices:
        """The index of each object's first run, by ``object_id``, and then the number of runs."""
        return np.searchsorted(self.objects.outlines["object_id"], np.arange(self.objects.count + 2))

    def find_neighbours(self) -> tuple[Indices, Indices]:
        """Return the larger and smaller row of each pair, from two images, whose outlines could meet."""
        valid = np.flatnonzero(np.isfinite(self.rows["ra"]) & np.isfinite(self.radius_arcsec))
        if not len(valid) or self.image_indices[valid[0]] == self.image_indices[valid[-1]]:
            return valid[:0], valid[:0]
        vectors = to_unit_vectors(self.rows["ra"][valid], self.rows["dec"][valid])
        radii = np.radians((self.radius_arcsec + CUT_DEPTH_PIX * self.pixel_arcsec)[valid] / 3600)
        neighbours = KDTree(vectors).query_ball_point(vectors, 2 * radii)
        large = np.arange(len(valid)).repeat(list(map(len, neighbours)))
        small = np.fromiter(chain.from_iterable(neighbours), np.intp, len(large))
        is_ordered = (radii[large] > radii[small]) | ((radii[large] == radii[small]) & (large < small))
        is_kept = is_ordered & (self.image_indices[valid[large]] != self.image_indices[valid[small]])
        large, small = large[is_kept], small[is_kept]
        is_near = np.linalg.norm(vectors[large] - vectors[small], axis=1) <= radii[large] + radii[small]
        return valid[large[is_near]], valid[small[is_near]]

    def measure_overlaps(self, sources: Indices, targets: Indices) -> Records:
        """Return the `OVERLAP` of each row of ``sources`` with its row of ``targets``."""
        overlaps = np.zeros(len(sources), OVERLAP)
        image_pairs = self.image_indices[sources] * len(self.footprints) + self.image_indices[targets]
        order = image_pairs.argsort(kind="stable")
        for batch in np.split(order, np.flatnonzero(np.diff(image_pairs[order])) + 1) if len(order) else ():
            overlaps[batch] = self._measure_image_pair(sources[batch], targets[batch])
        return overlaps

    def _measure_image_pair(self, sources: Indices, targets: Indices) -> Records:
        source_image, target_image = self.image_indices[[sources[0], targets[0]]]
        source, target = self.footprints[source_image], self.footprints[target_image]
        sources, source_indices = np.unique(sources, return_inverse=True)
        targets, target_indices = np.unique(targets, return_inverse=True)
        target_runs = self._gather_runs(targets)

        def project(pixels: NDArray) -> tuple[Floats, Floats]:
            assert source.sky is not None
            assert target.sky is not None
            return target.sky.to_pixel(*source.sky.to_icrs(pixels[..., 0], pixels[..., 1]))

        overlaps = np.zeros(len(source_indices), OVERLAP)
        x, y = (values[source_indices] for values in project(_sample_runs(self._gather_runs(sources))))
        overlaps["covered"] = _are_in_runs(target_runs, target_indices, x, y).mean(axis=1)
        overlaps["outside"] = 1 - target.contains(x, y).mean(axis=1)

        local_indices = sources[source_indices] - np.searchsorted(self.image_indices, source_image)
        if (is_cut := np.isin(local_indices, list(source.cuts))).any():
            x, y = project(np.array([source.cuts[index].pixels for index in local_indices[is_cut].tolist()]))
            overlaps["continued"][is_cut] = _are_in_runs(target_runs, target_indices[is_cut], x, y).mean(
                axis=1
            )
        return overlaps

    def _gather_runs(self, row_indices: Indices) -> Records:
        """Return the rows' outlines, with each row's index in ``row_indices`` as ``object_id``."""
        rows = self.rows[row_indices]
        starts, stops = self._first_runs[rows["object_id"]], self._first_runs[rows["object_id"] + 1]
        # No run has the object_id 0, so the indices of a row with no outline count the rows of its box.
        indices, owners = gather_ranges(
            starts, np.where(stops > starts, stops, 2 * POSITION_TOLERANCE_PIX + 1)
        )
        runs, is_traced = np.empty(len(owners), OUTLINE_RUN), rows["object_id"][owners] > 0
        runs["y"] = np.maximum(rows["y"].round() - POSITION_TOLERANCE_PIX, 0)[owners] + indices
        runs["x_min"] = np.maximum(rows["x"].round() - POSITION_TOLERANCE_PIX, 0)[owners]
        runs["x_max"] = runs["x_min"] + 2 * POSITION_TOLERANCE_PIX
        runs[is_traced] = self.objects.outlines[indices[is_traced]]
        runs["object_id"] = owners
        return runs


def _sample_runs(runs: Records) -> Indices:
    """Return `SAMPLE_COUNT` pixels spread evenly over each outline, with shape ``(objects, samples, 2)``."""
    lengths = runs["x_max"] - runs["x_min"] + 1
    ends, areas = lengths.cumsum(), np.bincount(runs["object_id"], lengths)[:, None]
    # Golden-ratio steps do not alias with the outline's width, as equal steps would.
    fractions = (0.5 + np.arange(SAMPLE_COUNT) * (np.sqrt(5) - 1) / 2) % 1
    pixels = (areas.cumsum(axis=0) - areas + areas * fractions).astype(np.intp)
    indices = np.searchsorted(ends, pixels, "right")
    return np.stack([runs["x_max"][indices] + 1 - (ends[indices] - pixels), runs["y"][indices]], axis=-1)


def _are_in_runs(runs: Records, object_ids: Indices, x: Floats, y: Floats) -> Mask:
    """Return whether each position is in the outline of its object. ``x`` and ``y`` have a row per object."""

    def pack(ids: NDArray, rows: NDArray, columns: NDArray) -> Indices:
        return (ids * _AXIS_STRIDE + rows.astype(np.intp)) * _AXIS_STRIDE + columns.astype(np.intp)

    x, y = x + 0.5, y + 0.5
    is_valid = (x >= 0) & (x < _AXIS_STRIDE) & (y >= 0) & (y < _AXIS_STRIDE)
    keys = pack(object_ids[:, None], np.where(is_valid, y, 0), np.where(is_valid, x, 0))
    starts, ends = (pack(runs["object_id"], runs["y"], runs[name]) for name in ("x_min", "x_max"))
    indices = np.searchsorted(starts, keys, "right") - 1
    return is_valid & (indices >= 0) & (keys <= ends[indices])
