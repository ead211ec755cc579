"""What a person is shown of a candidate: its pixels, its outline, and the map that says why it scored."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from math import isfinite, nan
from threading import Lock
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.coordinates.beam import PixelBeam
from skysift.errors import SkysiftError
from skysift.execution.failures import TaskFailure, call_capturing_errors
from skysift.io.images.reader import Image
from skysift.measures.base import ScoreMap
from skysift.measures.resampling import Mask, Records
from skysift.search import tasks
from skysift.search.cutouts.batch import get_image_centre
from skysift.search.provenance import Provenance, get_provenance
from skysift.search.records.metadata import ImageMetadata, SearchMode
from skysift.search.records.results import ImageResult
from skysift.visualization.stamps import StampGrid, read_stamp, sample_map, sample_outline

#: A default stamp is at least this many of the candidate's diameters, beams and pixels wide.
WIDTH_SIZES, WIDTH_BEAMS, WIDTH_PIX = 2.0, 20.0, 32.0
#: A default stamp shows the whole of a cutout up to this side.
SMALL_CUTOUT_PIX = 80
#: A default stamp extends this many times as far from its centre as the outline does.
OUTLINE_MARGIN = 1.25
_BOX_COLUMNS = ("x_min", "x_max", "y_min", "y_max")
_MAX_CACHED_MEASUREMENTS = 4


@dataclass(frozen=True)
class Stamp:
    """A square stamp centred on a candidate.

    Attributes
    ----------
    pixels
        NaN outside the image. ``pixels[j, i]`` is centred on the image's ``(x0 + i step, y0 + j step)``.
    beam
        In the image's own pixels. None if it is unknown.
    noise
        The image's typical noise. NaN if the measure has no use for it.
    bits
        The score map on the same grid. None if it was not requested, or the measure makes none.
    mask
        The candidate's outline on the same grid. None if it has no object, or its run stores none.
    """

    pixels: NDArray[np.floating]
    x0: float
    y0: float
    step: int
    image: Image
    beam: PixelBeam | None
    noise: float
    bits: NDArray[np.float32] | None
    mask: Mask | None = None


class StampReader:
    """Reads stamps for the rows of one table. Thread-safe.

    Parameters
    ----------
    provenance
        The search that made the table.
    table
        The table itself, if ``provenance`` has no records. Its outlines are then measured again.
    """

    def __init__(self, provenance: Provenance, table: Table | None = None) -> None:
        self._provenance, self._mode, self._table = provenance, provenance.mode, table
        self._open_job = lru_cache(1024)(lambda file: provenance.get_input(file).open(provenance.settings))
        self._get_metadata = lru_cache(1024)(self._get_image_metadata)
        self._get_map = lru_cache(8)(self._find_map)
        self._map_lock = Lock()

    @classmethod
    def from_table(cls, table: Table) -> StampReader:
        """Return a reader for a table that `scan` or `score` returned, or read from ``candidates.fits``."""
        provenance = get_provenance(table)
        return cls(provenance, None if provenance.images else table)

    def open_image(self, file: str) -> Image:
        """Open an input as the search did."""
        return self._open_job(str(file)).image

    def read_stamp(
        self, row: Any, *, width_pix: float | None = None, with_map: bool = True, frame_object: bool = False
    ) -> Stamp:
        """Return the stamp centred on ``row``. Raises SkysiftError if the row has no image.

        A catalogue's row may be at one end of its object. With ``frame_object``, the stamp is centred on
        the object instead.
        """
        file, x, y = str(row["file"]), float(row["x"]), float(row["y"])
        if skipped := self._provenance.skipped.get(file):
            raise SkysiftError(f"{file}: {skipped.reason}")
        if not file or not isfinite(x + y):
            raise SkysiftError(f"{row['name']}: lies on no usable image")
        image, metadata = self.open_image(file), self._get_metadata(file)
        beam, runs = metadata.beam, self._find_outline(row)
        extent_pix = WIDTH_SIZES * float(np.ma.filled(row["size"], nan))  # Table.read masks NaN.
        if runs is not None:
            box = np.array([[runs["x_min"].min(), runs["y"][0]], [runs["x_max"].max(), runs["y"][-1]]])
            if frame_object and self._mode is SearchMode.CATALOGUE:
                x, y = box.mean(axis=0).tolist()
            extent_pix = max(
                WIDTH_SIZES * np.ptp(box, axis=0).max(), 2 * OUTLINE_MARGIN * abs(box - (x, y)).max()
            )
        grid = StampGrid.from_centre(x, y, width_pix or self._get_default_width(extent_pix, beam, image))
        pixels = read_stamp(image, grid)
        score_map = None
        if with_map:
            with self._map_lock:  # Otherwise each thread would compute a missing map.
                score_map = self._get_map(file)
        bits = None if score_map is None else np.where(np.isnan(pixels), np.nan, sample_map(score_map, grid))
        x0, y0 = (float(grid.get_bin_centres(start)[0]) for start in (grid.left, grid.top))
        noise = nan if metadata.noise is None else metadata.noise
        mask = None if runs is None else sample_outline(runs, grid)
        return Stamp(pixels, x0, y0, grid.step, image, beam, noise, bits, mask)

    def _find_outline(self, row: Any) -> Records | None:
        objects, object_id = self._provenance.objects, 0
        if objects is not None:
            object_id = int(row["object_id"]) if "object_id" in row.keys() else 0  # noqa: SIM118 (a Row iterates over values)
        elif (
            self._table is not None
            and self._table.meta.get("FORMAT") != 1
            and set(_BOX_COLUMNS) <= {*row.keys()}
        ):
            # The numbers of a new measurement differ from the run's, but the bounding boxes do not.
            result = self._measure_image(str(row["file"]))
            is_same = np.logical_and.reduce([result.rows[name] == row[name] for name in _BOX_COLUMNS])
            objects, object_id = result.objects, int(result.rows["object_id"][is_same].max(initial=0))
        return objects.get_outline(object_id) if objects and object_id else None

    def _get_default_width(self, extent_pix: float, beam: PixelBeam | None, image: Image) -> float:
        if self._mode is SearchMode.CUTOUTS and max(image.shape) <= SMALL_CUTOUT_PIX:
            return max(image.shape)
        beam_pix = beam.major_pix if beam else 3.0
        width = max(WIDTH_PIX, WIDTH_BEAMS * beam_pix, extent_pix if isfinite(extent_pix) else 0)
        # A cutout's candidate is at its centre, and a mosaic's may be in a corner.
        return min(width, max(image.shape) * (1 if self._mode is SearchMode.CUTOUTS else 2))

    def _get_image_metadata(self, file: str) -> ImageMetadata:
        if file in self._provenance.images:
            return self._provenance.images[file]
        (record,) = self._measure_image(file).records
        assert isinstance(record, ImageMetadata)
        return record

    def _find_map(self, file: str) -> ScoreMap | None:
        metadata = self._provenance.images.get(file)
        if metadata is not None and self._mode is not SearchMode.CUTOUTS:
            if metadata.map is None:
                return None
            if (stored := self._provenance.read_map(metadata.map)) is not None:
                return stored
        return self._measure_image(file).map

    def _measure_image(self, file: str) -> ImageResult:
        """Measure an image again, unless a reader of the same table has done so."""
        job, metadata = self._open_job(file), self._provenance.images.get(file)
        targets = None if self._mode is SearchMode.SCAN else get_image_centre(job.image.shape)
        if self._mode is SearchMode.CATALOGUE and self._table is not None:
            rows = self._table["x", "y"][self._table["file"] == file]
            targets = np.column_stack([np.asarray(rows[axis], float) for axis in "xy"])
        cache = self._provenance.measurements
        key = file, job.image.file_version, None if targets is None else targets.tobytes()
        if (result := cache.get(key)) is None:
            job = replace(job, targets=targets, likely_beam=metadata.beam if metadata else None)
            result = cache[key] = _call_or_raise(file, tasks.process_image_serially, job)
            for old_key in list(cache)[:-_MAX_CACHED_MEASUREMENTS]:
                cache.pop(old_key, None)
        return result


def _call_or_raise(file: str, call: Callable[..., Any], *args: Any) -> Any:
    result = call_capturing_errors(call, *args, file=file)
    if isinstance(result, TaskFailure):
        raise SkysiftError(f"{file}: {result.reason.removeprefix(f'{file}: ')}")
    return result
