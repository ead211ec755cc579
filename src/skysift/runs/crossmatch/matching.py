"""Finding the catalogue rows that lie in each object of a run."""

from collections.abc import Iterator
from itertools import batched, chain, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from skysift.array_types import Floats, Indices
from skysift.coordinates.spherical import compute_separation_deg, to_unit_vectors
from skysift.coordinates.wcs import CelestialWcs
from skysift.errors import SkysiftError
from skysift.measures.resampling import Records
from skysift.runs.crossmatch.density import ARCSEC_PER_RADIAN, estimate_density
from skysift.runs.crossmatch.hosts import compute_host_likelihood
from skysift.runs.crossmatch.shapes import Shapes, make_discs, measure_shapes
from skysift.runs.folder import Run
from skysift.search.records.metadata import SearchMode

#: A row of the run and a row of the catalogue, both from 0. ``log_density`` orders one candidate's matches.
MATCH = np.dtype(
    [("candidate_index", "i8"), ("catalogue_index", "i8")]
    + [(name, "f8") for name in ("separation_arcsec", "chance", "log_density")]
)
#: The beam of an image that records none is taken to be this wide.
DEFAULT_BEAM_PIX = 3.0
_BATCH_ROWS = 10_000


class Matches(NamedTuple):
    """`MATCH` records, by candidate and then best first, and the images whose WCS could not be read."""

    records: Records
    unavailable_files: list[str]


class _Image(NamedTuple):
    """An image's WCS, and its rows among those of a batch."""

    sky: CelestialWcs
    rows: slice


def find_matches(run: Run, ra: Floats, dec: Floats) -> Matches:
    """Match ICRS positions to the convex hull of each candidate's outline, or without one to a disc."""
    return _Matcher(run, ra, dec).find_matches()


class _Matcher:
    def __init__(self, run: Run, ra: Floats, dec: Floats) -> None:
        self.run, self.ra, self.dec = run, ra, dec
        self.valid_indices = np.flatnonzero(np.isfinite(ra + dec))
        vectors = to_unit_vectors(ra[self.valid_indices], dec[self.valid_indices])
        self.tree = KDTree(vectors, leafsize=32, compact_nodes=False, balanced_tree=False)
        self.candidate_ra, self.candidate_dec = (np.asarray(run.table[name], float) for name in ("ra", "dec"))
        self.files = run.table["file"].tolist()
        scales = {
            image.file: (image.pixel_arcsec, image.beam.mean_fwhm_pix if image.beam else DEFAULT_BEAM_PIX)
            for image in run.metadata.images
        }
        self.pixel_arcsec, self.beam_pix = (
            np.array([scales.get(file, (None, None)) for file in self.files], float).reshape(-1, 2).T
        )
        self.unavailable_files: list[str] = []

    def find_matches(self) -> Matches:
        needs_disc = np.isfinite(self.candidate_ra + self.candidate_dec)
        parts = [np.empty(0, MATCH)]
        if self.run.objects is not None:
            outlined = np.flatnonzero(needs_disc & (self.run.table["object_id"].value > 0))
            for rows, images in self._iter_batches(outlined):
                parts.append(self._match_outlines(rows, images))
                needs_disc[rows] = False
        discs = np.flatnonzero(needs_disc)
        parts += [
            self._match_discs(discs[start : start + _BATCH_ROWS])
            for start in range(0, len(discs), _BATCH_ROWS)
        ]
        records = np.concatenate(parts)
        order = np.lexsort((records["catalogue_index"], -records["log_density"], records["candidate_index"]))
        return Matches(records[order], list(dict.fromkeys(self.unavailable_files)))

    def _iter_batches(self, indices: Indices) -> Iterator[tuple[Indices, list[_Image]]]:
        """Yield batches of the rows whose images open, in order of image."""
        for batch in batched(
            sorted((self.files[index], index) for index in indices.tolist()), _BATCH_ROWS, strict=False
        ):
            rows: list[int] = []
            images = []
            for file, pairs in groupby(batch, itemgetter(0)):
                try:
                    sky = self.run.read_wcs(file)
                except SkysiftError:
                    self.unavailable_files.append(file)
                    continue
                if sky is not None:
                    start = len(rows)
                    rows += map(itemgetter(1), pairs)
                    images.append(_Image(sky, slice(start, len(rows))))
            if rows:
                yield np.array(rows), images

    def _match_outlines(self, rows: Indices, images: list[_Image]) -> Records:
        assert self.run.objects is not None
        table = self.run.table
        shapes = measure_shapes(self.run.objects, table["object_id"].value[rows], self.beam_pix[rows])
        if self.run.metadata.mode is SearchMode.SCAN:  # In other runs, a row's position is the user's.
            shapes.records["centre"] = table["x"].value[rows] + 1j * table["y"].value[rows]
        x_min, x_max, y_min, y_max = (
            table[name].value[rows] for name in ("x_min", "x_max", "y_min", "y_max")
        )
        corner_x = np.column_stack([x_min - 1, x_max + 1] * 2)
        corner_y = np.column_stack([y_min - 1] * 2 + [y_max + 1] * 2)
        corners = np.concatenate(
            [sky.to_icrs(corner_x[part], corner_y[part]) for sky, part in images], axis=1
        )
        radii_deg = compute_separation_deg(
            self.candidate_ra[rows, None], self.candidate_dec[rows, None], *corners
        )
        # A corner can be off the sky, so the radius is at least that of the nominal pixel scale.
        nominal_arcsec = np.hypot(x_max - x_min, y_max - y_min) / 2 * self.pixel_arcsec[rows]
        indices, found = self._query_tree(
            rows, np.fmax(3600 * np.fmax.reduce(radii_deg, axis=1), nominal_arcsec)
        )
        positions = np.empty(len(found), complex)
        for sky, part in images:
            pairs = slice(*np.searchsorted(indices, [part.start, part.stop]))
            positions.real[pairs], positions.imag[pairs] = sky.to_pixel(
                self.ra[found[pairs]], self.dec[found[pairs]]
            )
        return self._make_records(rows, shapes, self.pixel_arcsec[rows], indices, found, positions)

    def _match_discs(self, rows: Indices) -> Records:
        """Match within half the size, convolved with the beam. A row on no image takes the median beam."""
        beams_arcsec = self.beam_pix * self.pixel_arcsec
        known = beams_arcsec[np.isfinite(beams_arcsec)]
        if not len(known):
            return np.empty(0, MATCH)
        beams_arcsec = np.nan_to_num(beams_arcsec[rows], nan=np.median(known))
        radii_arcsec = np.hypot(np.nan_to_num(self.run.table["size_arcsec"].value[rows]), beams_arcsec) / 2
        indices, found = self._query_tree(rows, radii_arcsec)
        positions = self._compute_separations(rows[indices], found).astype(complex)
        shapes = make_discs(radii_arcsec, beams_arcsec)
        return self._make_records(rows, shapes, np.ones(len(rows)), indices, found, positions)

    def _query_tree(self, rows: Indices, radii_arcsec: Floats) -> tuple[Indices, Indices]:
        """Return pairs of an index in ``rows``, in order, and a catalogue row within its radius."""
        vectors = to_unit_vectors(self.candidate_ra[rows], self.candidate_dec[rows])
        neighbours = self.tree.query_ball_point(
            vectors, radii_arcsec / ARCSEC_PER_RADIAN, return_sorted=False
        )
        indices = np.arange(len(rows)).repeat(list(map(len, neighbours)))
        return indices, self.valid_indices[
            np.fromiter(chain.from_iterable(neighbours), np.intp, len(indices))
        ]

    def _compute_separations(self, rows: Indices, found: Indices) -> Floats:
        ra, dec = self.candidate_ra[rows], self.candidate_dec[rows]
        return 3600 * compute_separation_deg(ra, dec, self.ra[found], self.dec[found])

    def _make_records(
        self,
        rows: Indices,
        shapes: Shapes,
        unit_arcsec: Floats,
        indices: Indices,
        found: Indices,
        positions: NDArray,
    ) -> Records:
        """Rank the pairs inside the hulls. ``unit_arcsec`` is the unit of length in each shape's plane."""
        is_inside = shapes.contains(indices, positions)
        indices, found, positions = indices[is_inside], found[is_inside], positions[is_inside]
        records = np.empty(len(found), MATCH)
        if len(found):
            records["candidate_index"], records["catalogue_index"] = rows[indices], found
            records["separation_arcsec"] = self._compute_separations(rows[indices], found)
            records["log_density"], area = compute_host_likelihood(shapes, indices, positions)
            matched, inverse = np.unique(rows[indices], return_inverse=True)
            density = estimate_density(self.tree, self.candidate_ra[matched], self.candidate_dec[matched])
            records["chance"] = -np.expm1(-density[inverse] * area * unit_arcsec[indices] ** 2)
        return records
