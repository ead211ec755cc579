"""Measuring mosaics tile by tile, as one stream of tasks, so that no worker idles between mosaics."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from math import prod
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from skysift.execution.base import Pool
from skysift.execution.failures import TaskFailure, call_capturing_errors
from skysift.execution.memory import release_memory
from skysift.io.cache import BLOCKS, BUDGET_BYTES
from skysift.measures.base import TileArrays
from skysift.measures.structure import Segmenter
from skysift.search import tasks
from skysift.search.flags import Flag
from skysift.search.inputs import ImageInput
from skysift.search.mosaics.spatial_index import PositionIndex
from skysift.search.records.footprint import Footprint
from skysift.search.records.metadata import MAP_DIRECTORY, MAP_SUFFIX, ImageMetadata, SkippedImage
from skysift.search.records.results import CheckpointStore, ImageResult, compute_cache_key
from skysift.search.records.rows import Rows, make_unscored_rows
from skysift.search.search_area import SearchArea
from skysift.search.settings import Settings
from skysift.search.tasks import ImageTask, TileResult, TileTask

#: With this many mosaics, each is one task on a cluster, so that no tile's arrays cross the network.
MIN_MOSAICS_FOR_WHOLE_TASKS = 16
#: A mosaic with more tiles than this takes long enough to justify a checkpoint for each tile.
LARGE_MOSAIC_TILES = 16


@dataclass(eq=False)
class _MosaicState:
    """A mosaic in progress. ``tile_tasks`` is empty unless its tiles are processed as separate tasks."""

    input: ImageInput
    key: str = ""
    task: ImageTask | None = None
    catalogue_indices: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    #: The catalogue rows that are on the mosaic, and outside the search's area.
    excluded_rows: Rows = field(default_factory=lambda: make_unscored_rows(0))
    segmenter: Segmenter | None = None
    tile_tasks: list[TileTask] = field(default_factory=list)
    #: The keys of the checkpoints that were loaded.
    resumed_keys: set[str] = field(default_factory=set)
    has_failed: bool = False

    def get_tile_key(self, tile_task: TileTask) -> str:
        return compute_cache_key(self.key, tile_task.core)

    def bind_step(self, step: Callable[..., Any], *args: Any) -> Callable[[], Any]:
        """Return a picklable call of ``step`` that gives a `TaskFailure` if the mosaic is unusable."""
        return partial(call_capturing_errors, step, *args, file=self.input.file)


@dataclass(frozen=True)
class MosaicSearch:
    """A blind scan, or with ``positions`` the scoring of a catalogue."""

    inputs: list[ImageInput]
    settings: Settings
    positions: PositionIndex | None
    pool: Pool
    checkpoints: CheckpointStore
    area: SearchArea | None = None

    def iter_results(self) -> Iterator[ImageResult]:
        """Yield each mosaic's result, in order. One that fails at any step has a `SkippedImage`."""
        pool_tasks = (pool_task for item in self.inputs for pool_task in self._iter_tasks(item))
        for done_count, (mosaic, pairs) in enumerate(groupby(self.pool.map(pool_tasks), key=itemgetter(0))):
            result = self._collect_tiles(mosaic, map(itemgetter(1), pairs), done_count)
            if not isinstance(result, TaskFailure):
                result = mosaic.bind_step(_add_footprint, mosaic, self._save_result(mosaic, result))()
            yield self._make_failure_result(mosaic, result) if isinstance(result, TaskFailure) else result
            self.checkpoints.report_progress(done_count + 1, len(self.inputs))

    def _iter_tasks(self, item: ImageInput) -> Iterator[tuple[_MosaicState, Any]]:
        mosaic = _MosaicState(item)
        if (work := mosaic.bind_step(self._open_mosaic, mosaic)()) is not None:
            yield mosaic, work
            return
        assert mosaic.task is not None
        for tile_task in mosaic.tile_tasks:
            if mosaic.has_failed:
                return
            key = mosaic.get_tile_key(tile_task)
            if (stored := self.checkpoints.load(key)) is not None:
                mosaic.resumed_keys.add(key)
                yield mosaic, _deserialise_tile(stored)
            else:
                task = tasks.restrict_to_tile(mosaic.task, tile_task)
                yield mosaic, mosaic.bind_step(tasks.reduce_tile, task, mosaic.segmenter, tile_task)

    def _open_mosaic(self, mosaic: _MosaicState) -> ImageResult | Callable[[], Any] | None:
        """Open a mosaic. Return its result, a call that computes it, or None after planning its tiles."""
        task = mosaic.task = replace(mosaic.input.open(self.settings), may_overlap=len(self.inputs) > 1)
        if self.positions is not None:
            indices, targets = self.positions.query_image(task.image)
            if self.area is not None:
                is_inside = self.area.contains_pixels(task.image, *targets.T)
                mosaic.excluded_rows = make_unscored_rows(int((~is_inside).sum()), Flag.EXCLUDED)
                mosaic.excluded_rows["catalogue_index"] = indices[~is_inside]
                mosaic.excluded_rows["x"], mosaic.excluded_rows["y"] = targets[~is_inside].T
                indices, targets = indices[is_inside], targets[is_inside]
            mosaic.catalogue_indices = indices
            task = mosaic.task = replace(task, targets=targets)
            if not len(targets):
                return tasks.make_empty_result(task)
        if self.area is not None:
            blocks = self.area.find_blocks(task.image)
            if not blocks.blocks.any():
                return tasks.make_empty_result(task)
            task = mosaic.task = replace(task, blocks=blocks)
        mosaic.key = task.get_cache_key()
        if (stored := self.checkpoints.load(mosaic.key)) is not None:
            result = ImageResult.from_arrays(stored)
            (record,) = result.records
            assert isinstance(record, ImageMetadata)
            if record.map is None or self.checkpoints.has_map(record.map):
                mosaic.resumed_keys.add(mosaic.key)
                return result
        if self._is_one_task(task):
            return mosaic.bind_step(tasks.process_image_serially, task)
        mosaic.segmenter = tasks.make_segmenter(task)
        mosaic.tile_tasks = tasks.plan_tile_tasks(task, mosaic.segmenter, self.pool.get_worker_count())
        return None

    def _is_one_task(self, task: ImageTask) -> bool:
        """Return whether one worker should run all of a mosaic's steps, which parallelises the merges too."""
        if self.pool.is_remote and len(self.inputs) >= MIN_MOSAICS_FOR_WHOLE_TASKS:
            return True
        is_small = prod(task.image.shape) <= tasks.SMALL_MOSAIC_PIXELS
        return is_small and len(self.inputs) >= 4 * self.pool.get_worker_count()

    def _collect_tiles(
        self, mosaic: _MosaicState, results: Iterator[TileResult | ImageResult | TaskFailure], done_count: int
    ) -> ImageResult | TaskFailure:
        tile_results: list[TileResult] = []
        is_large = len(mosaic.tile_tasks) > LARGE_MOSAIC_TILES
        for result in results:
            if not isinstance(result, TileResult):
                mosaic.has_failed = isinstance(result, TaskFailure)
                return result
            key = mosaic.get_tile_key(mosaic.tile_tasks[len(tile_results)])
            if is_large and key not in mosaic.resumed_keys:
                self.checkpoints.save(key, _serialise_tile(result))
            tile_results.append(result)
            fraction = len(tile_results) / (len(mosaic.tile_tasks) + 1)
            self.checkpoints.report_progress(done_count + fraction, len(self.inputs))
        if is_large:
            assert mosaic.task is not None
            # The merge reads the objects' pixels again, which finds the blocks only if they all fit.
            if prod(mosaic.task.image.shape) * np.float32().itemsize > BUDGET_BYTES:
                BLOCKS.clear()
            release_memory()
        thread_count = (os.process_cpu_count() or 1) if self.pool.is_remote else self.pool.get_worker_count()
        arguments = mosaic.task, mosaic.segmenter, mosaic.tile_tasks, tile_results, thread_count
        return mosaic.bind_step(tasks.merge_tile_results, *arguments)()

    def _save_result(self, mosaic: _MosaicState, result: ImageResult) -> ImageResult:
        """Checkpoint a finished mosaic, and return its result without the map."""
        (record,) = result.records
        if result.map is not None and mosaic.task is not None:
            map_path = f"{MAP_DIRECTORY}/{mosaic.key}{MAP_SUFFIX}"
            self.checkpoints.save_map(map_path, result.map, mosaic.task.image, self.settings.measure.unit)
            record = msgspec.structs.replace(record, map=map_path)
        result = ImageResult(result.rows, [record], result.objects)
        if mosaic.key and mosaic.key not in mosaic.resumed_keys:
            self.checkpoints.save(mosaic.key, result.to_arrays())
        for tile_task in mosaic.tile_tasks:
            self.checkpoints.discard(mosaic.get_tile_key(tile_task))
        if self.positions is not None:
            result.rows["catalogue_index"] = mosaic.catalogue_indices
            result.rows = np.concatenate([result.rows, mosaic.excluded_rows])
        return result

    def _make_failure_result(self, mosaic: _MosaicState, failure: TaskFailure) -> ImageResult:
        """Flag the mosaic's catalogue rows as unusable, not as outside. Another mosaic may score them."""
        rows = make_unscored_rows(len(mosaic.catalogue_indices), Flag.UNUSABLE)
        if mosaic.task is not None and mosaic.task.targets is not None:
            rows["catalogue_index"] = mosaic.catalogue_indices
            rows["x"], rows["y"] = mosaic.task.targets.T
        rows = np.concatenate([rows, mosaic.excluded_rows])
        return ImageResult(rows, [SkippedImage.from_failure(mosaic.input.file, failure)])


def _add_footprint(mosaic: _MosaicState, result: ImageResult) -> ImageResult:
    (record,) = result.records
    assert mosaic.task is not None
    assert isinstance(record, ImageMetadata)
    if mosaic.task.may_overlap:
        result.footprint = Footprint.from_result(mosaic.task.image, record, result.rows, result.objects)
    return result


def _serialise_tile(result: TileResult) -> TileArrays:
    parts = {"detection": result.detection, "scores": result.scores, "coverage": result.coverage}
    return {f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()}


def _deserialise_tile(stored: TileArrays) -> TileResult:
    result = TileResult({}, {}, {})
    for key, array in stored.items():
        part, name = key.split(".", 1)
        getattr(result, part)[name] = array
    return result
