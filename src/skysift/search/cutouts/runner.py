"""Distributing cutouts over the workers, in batches that the workers open."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from skysift.coordinates.beam import PixelBeam
from skysift.execution.failures import TaskFailure
from skysift.execution.pool import open_pool
from skysift.search.cutouts.batch import SMALL_CUTOUT_PIXELS, make_skipped_result, score_batch
from skysift.search.cutouts.beam_sampling import GroupKey, sample_cutouts
from skysift.search.inputs import ImageInput
from skysift.search.records.metadata import ImageMetadata
from skysift.search.records.results import CheckpointStore, ImageResult, compute_cache_key
from skysift.search.settings import Settings

#: Cutouts are split into about `BATCH_COUNT` batches, or more if they would exceed `MAX_BATCH_SIZE`.
BATCH_COUNT, MAX_BATCH_SIZE = 32, 256
#: On small cutouts, threads contend for the GIL. Processes do not, but need this many cutouts to
#: amortise their start-up time.
MIN_CUTOUTS_FOR_PROCESSES = 2000


class _Batch(NamedTuple):
    inputs: list[ImageInput]
    key: str


def score_cutouts(
    inputs: list[ImageInput],
    settings: Settings,
    checkpoints: CheckpointStore,
    workers: int | None,
    scheduler: Any,
) -> Iterator[ImageResult]:
    """Yield the result of each batch, with a row and a record for every cutout, usable or not."""
    mean_pixels, beams = sample_cutouts(inputs, settings)
    are_small = scheduler is None and mean_pixels < SMALL_CUTOUT_PIXELS
    in_processes = (
        are_small
        and len(inputs) >= MIN_CUTOUTS_FOR_PROCESSES
        and all(isinstance(item.source, str) for item in inputs)
    )
    if in_processes:
        score_batch(inputs[:1], settings, beams)  # Kernels are compiled once, here, and not in each process.
    elif are_small and workers is None:
        workers = 1
    batch_size = min(len(inputs) // BATCH_COUNT + 1, MAX_BATCH_SIZE)
    batch_tasks = (
        _make_batch_task(inputs[start : start + batch_size], settings, beams, checkpoints)
        for start in range(0, len(inputs), batch_size)
    )
    done_count = 0
    with open_pool(workers, scheduler, in_processes=in_processes) as pool:
        for batch, result in pool.map(batch_tasks):
            if isinstance(result, TaskFailure):
                result = make_skipped_result(batch.inputs, result)
            elif any(isinstance(record, ImageMetadata) for record in result.records):
                checkpoints.save(batch.key, result.to_arrays())
            done_count += len(batch.inputs)
            checkpoints.report_progress(done_count, len(inputs))
            yield result


def _make_batch_task(
    inputs: list[ImageInput],
    settings: Settings,
    beams: dict[GroupKey, PixelBeam],
    checkpoints: CheckpointStore,
) -> tuple[_Batch, Callable[[], ImageResult]]:
    key = compute_cache_key([item.get_cache_key() for item in inputs], settings.cache_key, beams)
    stored = checkpoints.load(key)
    checkpoint = ImageResult.from_arrays(stored) if stored else None
    return _Batch(inputs, key), partial(score_batch, inputs, settings, beams, checkpoint)
