"""The three steps of measuring one image. Each is a pure function, so it may run on any worker."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.coordinates.beam import PixelBeam
from skysift.errors import SkysiftError
from skysift.io.images.reader import Image
from skysift.measures.base import MeasurementError, Pixels, Reader, Targets, Tile, TileArrays
from skysift.measures.structure import Segmentation, Segmenter
from skysift.measures.structure.beam_scale import TileDetection
from skysift.measures.structure.multiscale import Mapper
from skysift.photometry.measurement import ObjectMeasurement, measure_object
from skysift.photometry.units import FluxScale, compute_flux_scale
from skysift.search import tiling
from skysift.search.coverage import Coverage, compute_tile_coverage, make_blank_coverage
from skysift.search.image_model import build_image_model, read_sky_pixels
from skysift.search.noise_maps import NoiseMap
from skysift.search.records.metadata import FROM_NOISE_MAP, FROM_OPTION, MEASURED, BeamValues, ImageMetadata
from skysift.search.records.results import ImageResult, compute_cache_key
from skysift.search.records.rows import (
    TARGET_RADIUS_PIX,
    ImageDetections,
    build_rows,
    get_flag_radius,
    make_unscored_rows,
)
from skysift.search.search_area import CONTEXT_BEAMS, BlockMask
from skysift.search.settings import Settings

#: Half the side of the smallest box round an object of a blind scan that is checked for edges and blanks.
MIN_OBJECT_RADIUS_PIX = 1.0
#: Every thread can hold a mosaic of this size at once.
SMALL_MOSAIC_PIXELS = 4096**2


@dataclass(frozen=True)
class ImageTask:
    """An image to measure.

    Attributes
    ----------
    targets
        The positions to score, or None for a blind scan.
    may_overlap
        Whether to compute each row's local noise and edge distance, which rank overlapping images.
    likely_beam
        A beam measured on similar images, used if the header has none.
    blocks
        The blocks that hold some of the search's area, or None if it has no restriction.
    """

    image: Image
    settings: Settings
    noise: NoiseMap | None = None
    targets: Targets | None = None
    may_overlap: bool = False
    likely_beam: PixelBeam | None = None
    blocks: BlockMask | None = None

    def get_cache_key(self) -> str:
        """Return a key that changes with anything that affects the rows. It is random for data in memory."""
        images = [self.image, *([self.noise.image] if self.noise else [])]
        versions = [(image.file, image.file_version or os.urandom(8)) for image in images]
        targets_hash = None if self.targets is None else sha256(self.targets.tobytes()).hexdigest()
        blocks_hash = self.blocks and sha256(self.blocks.blocks.tobytes()).hexdigest()
        return compute_cache_key(
            versions, self.settings.cache_key, targets_hash, self.may_overlap, self.likely_beam, blocks_hash
        )

    @property
    def read(self) -> Reader:
        """Reads a region of the image, with blanks off the sky."""
        return partial(read_sky_pixels, self.image)


class TileTask(NamedTuple):
    """One tile's work. ``target_indices`` is None in a blind scan."""

    core: tiling.TileSlices
    target_indices: NDArray[np.intp] | None


class TileResult(NamedTuple):
    """The arrays of a `TileDetection`, of a `TileMeasure` and of the coverage.

    Those of a step not run are empty. ``tile`` is kept for a small image, to spare the merge a second read.
    """

    detection: TileArrays
    scores: TileArrays
    coverage: TileArrays
    tile: Tile | None = None


def make_segmenter(task: ImageTask, read: Reader | None = None) -> Segmenter | None:
    """Model an image's beam and noise. Returns None if that fails and the measure scores without them."""
    try:
        return Segmenter(
            build_image_model(task.image, read or task.read, task.settings.beam, task.likely_beam)
        )
    except MeasurementError:
        if task.settings.tile_measure is None:
            raise
        return None


def _get_tile_margin(task: ImageTask, segmenter: Segmenter | None) -> int:
    return max(step.get_tile_margin() for step in (segmenter, task.settings.tile_measure) if step)


def _get_measured_blocks(task: ImageTask, segmenter: Segmenter | None) -> BlockMask | None:
    """Return the blocks of the search's area with their context. All other pixels count as blank."""
    if task.blocks is None:
        return None
    beam_pix = segmenter.model.beam.central_beam.major_pix if segmenter else 0
    return task.blocks.dilate(max(CONTEXT_BEAMS * beam_pix, _get_tile_margin(task, segmenter)))


def _make_reader(task: ImageTask, blocks: BlockMask | None) -> Reader:
    if blocks is None:
        return task.read
    return lambda rows, columns: blocks.blank_outside(task.read(rows, columns), rows, columns)


def plan_tile_tasks(task: ImageTask, segmenter: Segmenter | None, workers: int) -> list[TileTask]:
    """Split an image into tiles."""
    cores = tiling.plan_cores(
        task.image.shape, _get_tile_margin(task, segmenter), workers, task.settings.tile_size
    )
    if task.targets is None:
        return [TileTask(core, None) for core in cores]
    return list(map(TileTask, cores, tiling.partition_targets(task.targets, cores), strict=True))


def restrict_to_tile(task: ImageTask, tile_task: TileTask) -> ImageTask:
    """Return ``task`` with only one tile's targets, so that the others are not sent to its worker."""
    return task if task.targets is None else replace(task, targets=task.targets[tile_task.target_indices])


def reduce_tile(task: ImageTask, segmenter: Segmenter | None, tile_task: TileTask) -> TileResult:
    """Read and process one tile. ``task`` comes from `restrict_to_tile`."""
    core, blocks = tile_task.core, _get_measured_blocks(task, segmenter)
    # Smoothing carries values a little way into a blank core, so one that adjoins the blocks is measured.
    if blocks and not blocks.intersects(tiling.add_margin(core, tiling.BLOCK_PIX, task.image.shape)):
        return TileResult({}, {}, make_blank_coverage())
    region = tiling.add_margin(core, _get_tile_margin(task, segmenter), task.image.shape)
    pixels = _make_reader(task, blocks)(*region)
    coverage = compute_tile_coverage(
        pixels[tiling.get_relative_slices(core, region)], with_noise=task.may_overlap
    )
    tile = Tile(
        pixels, (region[0].start, region[1].start), core, task.noise.read(*region) if task.noise else None
    )
    result = process_tile(task, segmenter, tile, coverage)
    return (
        result._replace(tile=replace(tile, noise=None))
        if prod(task.image.shape) <= SMALL_MOSAIC_PIXELS
        else result
    )


def _read_from_tiles(tiles: list[Tile], read: Reader, rows: slice, columns: slice) -> Pixels:
    """Return a view of a region in one of ``tiles``, or read it if none contains it."""
    for tile in tiles:
        (top, left), (height, width) = tile.origin, tile.pixels.shape
        if (
            top <= rows.start
            and rows.stop <= top + height
            and left <= columns.start
            and columns.stop <= left + width
        ):
            return tile.pixels[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
    return read(rows, columns)


def process_tile(
    task: ImageTask, segmenter: Segmenter | None, tile: Tile, coverage: TileArrays
) -> TileResult:
    """Run the segmenter and the measure on a tile's pixels."""
    measure, scores = task.settings.tile_measure, {}
    if measure and (task.targets is None or len(task.targets)):
        scores = measure.process_tile(tile, task.image.shape, task.targets)
    return TileResult(segmenter.process_tile(tile)._asdict() if segmenter else {}, scores, coverage)


def score_objects(
    task: ImageTask,
    segmenter: Segmenter | None,
    results: list[TileResult],
    read: Reader,
    mapper: Mapper = map,
) -> Segmentation[ObjectMeasurement]:
    """Merge the tiles, consuming their arrays, and measure the objects.

    The targets are in the tiles' order.
    """
    tiles = _pop_detections(results, segmenter)
    if (measure := task.settings.tile_measure) is None:
        assert segmenter is not None
        return _record_structure_bits(
            segmenter.merge_tiles(tiles, task.targets, read, measure_object, mapper)
        )
    detections = measure.merge_tiles(
        [result.scores for result in results if result.scores], task.image.shape, task.targets
    )
    count = len(detections.x)
    if segmenter is None:
        return Segmentation(detections, np.full(count, -1), np.zeros(count, bool), [])
    objects = segmenter.merge_tiles(tiles, np.c_[detections.x, detections.y], read, measure_object, mapper)
    # The artefact tests belong to the scores of ``structure``.
    return _record_structure_bits(objects)._replace(detections=detections, is_artefact=np.zeros(count, bool))


def _record_structure_bits(segmentation: Segmentation[ObjectMeasurement]) -> Segmentation[ObjectMeasurement]:
    """Copy each object's score into its shape, since novelty needs it under either measure."""
    bits = np.where(segmentation.is_artefact, 0, segmentation.detections.complexity)
    for index, value in dict(zip(segmentation.object_indices.tolist(), bits.tolist(), strict=True)).items():
        if index >= 0:
            segmentation.descriptions[index].shape["structure_bits"] = max(0, value)
    return segmentation


def _pop_detections(results: list[TileResult], segmenter: Segmenter | None) -> Iterator[TileDetection]:
    if segmenter and not all(result.detection for result in results):
        # The tiles that were measured overwrite their part of one blank tile that covers the image.
        shape = segmenter.sampling.make_cell_grid(np.float16).values.shape
        residual, bits, noise = (np.broadcast_to(np.float16(value), shape) for value in (np.nan, 0, 1))
        measured = next(result.detection for result in results if result.detection)
        points, calibrators = measured["points"][:0], measured["calibrators"][:0]
        yield TileDetection(np.zeros(2, np.int64), residual, bits, noise, points, calibrators)
    for result in results:
        if result.detection:
            yield TileDetection(**result.detection)
        result.detection.clear()


def merge_tile_results(
    task: ImageTask,
    segmenter: Segmenter | None,
    tile_tasks: list[TileTask],
    results: list[TileResult],
    thread_count: int = 1,
) -> ImageResult:
    """Merge an image's tiles into rows: one per object found, or one per target in the task's order."""
    if task.targets is None and all("empty" in result.coverage for result in results):
        if task.blocks is not None:
            return make_empty_result(task)
        raise SkysiftError("every pixel is blank")
    image = task.image
    coverage = Coverage(
        image.shape,
        ((tile_task.core, result.coverage) for tile_task, result in zip(tile_tasks, results, strict=True)),
    )
    if task.targets is not None:
        order = np.concatenate([tile_task.target_indices for tile_task in tile_tasks])
        task = replace(task, targets=task.targets[order])
    tiles = [result.tile for result in results if result.tile]
    read = partial(_read_from_tiles, tiles, _make_reader(task, _get_measured_blocks(task, segmenter)))
    with ThreadPoolExecutor(thread_count, thread_name_prefix="skysift-merge") as executor:
        segmentation = score_objects(
            task, segmenter, results, read, executor.map if thread_count > 1 else map
        )

    x, y = segmentation.detections.x, segmentation.detections.y
    min_radius_pix = MIN_OBJECT_RADIUS_PIX if task.targets is None else TARGET_RADIUS_PIX
    is_blanked = coverage.has_blanks_near(x, y, get_flag_radius(segmentation, min_radius_pix))
    flux_scale = make_flux_scale(task, segmenter)
    rows, objects = build_rows(
        [ImageDetections(segmentation, is_blanked, image.shape, image.sky, flux_scale)], min_radius_pix
    )
    if task.may_overlap:
        rows["local_noise"], rows["edge_distance"] = (
            coverage.get_local_noise(x, y),
            coverage.compute_edge_distance(x, y),
        )
    # The order of a scan's rows does not depend on the tiling.
    rows = rows[np.lexsort((x, y)) if task.targets is None else np.argsort(order)]
    return ImageResult(
        rows, [make_image_metadata(task, segmenter, flux_scale.reason)], objects, segmentation.detections.map
    )


def make_empty_result(task: ImageTask) -> ImageResult:
    """Return the result of an image that has nothing to measure."""
    return ImageResult(make_unscored_rows(0), [make_image_metadata(task, None)])


def process_image_serially(task: ImageTask) -> ImageResult:
    """Run all three steps in this thread."""
    segmenter = make_segmenter(task)
    tile_tasks = plan_tile_tasks(task, segmenter, workers=1)
    results = [reduce_tile(restrict_to_tile(task, tile), segmenter, tile) for tile in tile_tasks]
    return merge_tile_results(task, segmenter, tile_tasks, results)


def make_flux_scale(task: ImageTask, segmenter: Segmenter | None) -> FluxScale:
    """Return the conversion of the image's pixels to janskys."""
    return compute_flux_scale(task.image, segmenter.model if segmenter else None, task.settings.beam)


def make_image_metadata(
    task: ImageTask, segmenter: Segmenter | None, no_flux_reason: str | None = None
) -> ImageMetadata:
    """Return the image's record: the beam and noise that were used, and the source of each."""
    image, model = task.image, segmenter.model if segmenter else None
    is_measured = model is not None and model.is_beam_measured
    beam_source = MEASURED if is_measured else FROM_OPTION if task.settings.beam else image.beam_source
    return ImageMetadata(
        file=image.file,
        shape=(int(image.shape[0]), int(image.shape[1])),
        unit=image.unit,
        pixel_arcsec=float(image.sky.pixel_arcsec) if image.sky else None,
        beam_pix=_round_beam(model.beam.central_beam) if model else None,
        beam_source=beam_source if model else None,
        rejected_beam_pix=_round_beam(image.beam.to_pixels(image.sky))
        if is_measured and image.beam
        else None,
        noise=float(model.levels.noise) if model else None,
        noise_source=(FROM_NOISE_MAP if task.noise else MEASURED) if model else None,
        noise_map=task.noise.image.file if task.noise else None,
        remarks=tuple(image.notes),
        fingerprint=image.compute_fingerprint() or None,
        noise_map_fingerprint=(task.noise.image.compute_fingerprint() or None) if task.noise else None,
        no_flux_reason=no_flux_reason,
    )


def _round_beam(beam: PixelBeam) -> BeamValues:
    major_pix, minor_pix, angle_deg = (round(float(value), 4) for value in beam)
    return major_pix, minor_pix, angle_deg
