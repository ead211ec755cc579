"""One worker's task on a batch of cutouts: from each file to its row."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from skysift.coordinates.beam import PixelBeam
from skysift.errors import SkysiftError
from skysift.execution.failures import TaskFailure, call_capturing_errors
from skysift.measures.base import Pixels, Targets, Tile
from skysift.search import tasks
from skysift.search.coverage import has_blanks
from skysift.search.cutouts.beam_sampling import GroupKey, get_group_key
from skysift.search.flags import Flag
from skysift.search.inputs import ImageInput
from skysift.search.records.metadata import ImageMetadata, ImageRecord, SkippedImage
from skysift.search.records.results import ImageResult
from skysift.search.records.rows import (
    TARGET_RADIUS_PIX,
    ImageDetections,
    build_rows,
    concatenate_rows,
    get_flag_radius,
    make_unscored_rows,
)
from skysift.search.settings import Settings
from skysift.search.tiling import TILE_PIX

#: For a cutout with fewer pixels than this, the interpreter takes most of the time.
SMALL_CUTOUT_PIXELS = 160**2
#: This many small cutouts run each step consecutively. The step's code then stays in the processor's
#: cache, which saves a quarter of the time.
INTERLEAVE_BATCH_SIZE = 64


class _TileScore(NamedTuple):
    """The result for a cutout of one tile. Its row is built with those of the rest of the batch."""

    detections: ImageDetections
    metadata: ImageMetadata


type _CutoutResult = _TileScore | ImageResult
#: Yields None after each step but the last, and then the result.
type _Steps = Iterator[_CutoutResult | None]


def make_skipped_result(batch: list[ImageInput], failure: TaskFailure) -> ImageResult:
    """Return the result of a batch in which every cutout has the same ``failure``."""
    records: list[ImageRecord] = [SkippedImage.from_failure(item.file, failure) for item in batch]
    return ImageResult(make_unscored_rows(len(batch), Flag.UNUSABLE), records)


def score_batch(
    batch: list[ImageInput],
    settings: Settings,
    beams: dict[GroupKey, PixelBeam],
    checkpoint: ImageResult | None = None,
) -> ImageResult:
    """Score cutouts. Of a ``checkpoint``, only the failures are retried, since they may be transient."""
    initial = checkpoint or make_skipped_result(batch, TaskFailure("not scored"))
    records, parts, part_indices = list(initial.records), [(initial.rows, initial.objects)], []
    pending = [index for index, record in enumerate(records) if isinstance(record, SkippedImage)]
    detections: dict[int, ImageDetections] = {}
    for start in range(0, len(pending), INTERLEAVE_BATCH_SIZE):
        indices = pending[start : start + INTERLEAVE_BATCH_SIZE]
        steps = {index: _score_cutout(batch[index], settings, beams) for index in indices}
        for index, result in _interleave_steps(steps, batch):
            match result:
                case TaskFailure():
                    records[index] = SkippedImage.from_failure(batch[index].file, result)
                case _TileScore():
                    detections[index], records[index] = result
                case ImageResult():
                    parts.append((result.rows, result.objects))
                    part_indices.append(index)
                    records[index] = result.records[0]
    if detections:
        parts.append(build_rows(list(detections.values()), min_radius_pix=0))
    rows, objects = concatenate_rows(parts)
    rows[[*part_indices, *detections]] = rows[len(batch) :]
    return ImageResult(rows[: len(batch)], records, objects)


def _interleave_steps(
    steps: dict[int, _Steps], batch: list[ImageInput]
) -> Iterator[tuple[int, _CutoutResult | TaskFailure]]:
    """Advance each generator in turn, until each has yielded its result or failed."""
    while steps:
        for index in list(steps):
            if (result := call_capturing_errors(next, steps[index], file=batch[index].file)) is not None:
                del steps[index]
                yield index, result


def get_image_centre(shape: tuple[int, int]) -> Targets:
    """Return a cutout's one target."""
    return np.array([[(shape[1] - 1) / 2, (shape[0] - 1) / 2]])


def _score_cutout(item: ImageInput, settings: Settings, beams: dict[GroupKey, PixelBeam]) -> _Steps:
    task = item.open(settings)
    shape = task.image.shape
    if beams:
        task = replace(task, likely_beam=beams.get(get_group_key(task.image)))
    if max(shape) > TILE_PIX:
        yield tasks.process_image_serially(replace(task, targets=get_image_centre(shape)))
    elif prod(shape) < SMALL_CUTOUT_PIXELS:
        yield None
        yield from _score_single_tile(task)
    else:  # Not interleaved, so that only one large cutout is in memory.
        yield from filter(None, _score_single_tile(task))


def _score_single_tile(task: tasks.ImageTask) -> _Steps:
    """Run the measure's steps on pixels that are read once, with no tiling or coverage map."""
    image = task.image
    task, region = (
        replace(task, targets=get_image_centre(image.shape)),
        (slice(0, image.shape[0]), slice(0, image.shape[1])),
    )
    pixels = task.read(*region)
    is_blanked = has_blanks(pixels)
    if is_blanked and np.isnan(pixels).all():
        raise SkysiftError("every pixel is blank")

    def read(rows: slice, columns: slice) -> Pixels:
        return pixels[rows, columns]

    yield None
    segmenter = tasks.make_segmenter(task, read)
    yield None
    tile = Tile(pixels, (0, 0), region, task.noise.read(*region) if task.noise else None)
    result = tasks.process_tile(task, segmenter, tile, {})
    yield None
    segmentation = tasks.score_objects(task, segmenter, [result], read)
    segmentation = segmentation._replace(detections=replace(segmentation.detections, map=None))
    yield None
    if is_blanked:
        x, y = segmentation.detections.x[0], segmentation.detections.y[0]
        is_blanked = _has_blanks_near(pixels, x, y, get_flag_radius(segmentation, TARGET_RADIUS_PIX)[0])
    flux_scale = tasks.make_flux_scale(task, segmenter)
    yield _TileScore(
        ImageDetections(segmentation, np.array([is_blanked]), image.shape, image.sky, flux_scale),
        tasks.make_image_metadata(task, segmenter, flux_scale.reason),
    )


def _has_blanks_near(pixels: Pixels, x: float, y: float, radius: float) -> bool:
    rows, columns = (slice(max(int(centre - radius + 1), 0), int(centre + radius + 1)) for centre in (y, x))
    return has_blanks(pixels[rows, columns])
