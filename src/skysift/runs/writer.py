"""Writing a run: one command at a time, and an earlier run is intact until the new one is complete."""

import dataclasses
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import Timeout

from skysift.errors import SkysiftError
from skysift.io.atomic import sync_directory, write_atomically
from skysift.io.locking import hold_lock
from skysift.runs.candidates import write_candidates
from skysift.runs.checkpoints import DiskCheckpointStore
from skysift.runs.folder import (
    CANDIDATES_FILE,
    CHECKPOINT_DIRECTORY,
    GALLERY_FILE,
    METADATA_FILE,
    OBJECTS_FILE,
    WORK_DIRECTORY,
    Run,
)
from skysift.runs.maps import make_map_prefixes
from skysift.runs.metadata import make_run_metadata, read_run_metadata, write_run_metadata
from skysift.runs.object_file import write_objects
from skysift.runs.segmentation_map import MAX_OBJECT_ID, group_outlines_by_file, write_segmentation_map
from skysift.search.pipeline import SearchResult
from skysift.search.records.metadata import (
    MAP_DIRECTORY,
    MAP_SUFFIX,
    SEGMENTATION_SUFFIX,
    ImageMetadata,
    SearchMode,
)

_LOCK_FILE = ".skysift.lock"
#: Holds the new run until it is complete.
_STAGING_DIRECTORY = f"{WORK_DIRECTORY}/new"
#: Exists while a run's files are being replaced. It is the old run's ``run.json``, if there was one.
REPLACEMENT_MARKER = f"{WORK_DIRECTORY}/swapping"
#: One of these is near the start of each of a run's metadata, table and gallery.
_FILE_SIGNATURES = (b'"skysift run"', b"CREATOR = 'skysift '", b" skysift</title>")


@contextmanager
def lock_output_directory(directory: Path, *, overwrite: bool) -> Iterator[None]:
    """Lock ``directory`` for a new run. If the block fails, only checkpoints remain."""
    if directory.exists() and not directory.is_dir():
        raise SkysiftError(f"{directory}: is a file, and a run needs a directory")
    created = [path for path in (directory, *directory.parents) if not path.exists()]
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        cleanup.callback(_remove_empty_directories, *created)
        try:
            cleanup.enter_context(hold_lock(directory / _LOCK_FILE))
        except Timeout as error:
            raise SkysiftError(
                f"{directory}: another skysift command is writing to it; if none is running on any host, "
                f"delete {error.lock_file}"
            ) from None
        cleanup.callback(_remove_temporary_files, directory)
        _check_overwrite(directory, overwrite)
        yield


def _remove_temporary_files(directory: Path) -> None:
    shutil.rmtree(directory / _STAGING_DIRECTORY, ignore_errors=True)
    _remove_empty_directories(directory / CHECKPOINT_DIRECTORY, directory / WORK_DIRECTORY)
    with suppress(OSError):  # Windows cannot delete an open file; there, releasing the lock deletes it.
        (directory / _LOCK_FILE).unlink()


def _remove_empty_directories(*directories: Path) -> None:
    for directory in directories:
        with suppress(OSError):
            directory.rmdir()


def _check_overwrite(directory: Path, overwrite: bool) -> None:
    """Refuse a directory in which a new run would replace another program's file, or a run unasked."""
    existing = [
        path for name in (METADATA_FILE, CANDIDATES_FILE, GALLERY_FILE) if (path := directory / name).exists()
    ]
    if (directory / OBJECTS_FILE).exists() and not _is_skysift_file(directory / OBJECTS_FILE):
        existing = [directory / OBJECTS_FILE]  # A run of format version 1 does not own this name.
    if not existing or (directory / REPLACEMENT_MARKER).exists():
        return
    if not any(_is_skysift_file(path) for path in existing):
        raise SkysiftError(
            f"{existing[0]}: was not written by skysift, and would be replaced; choose another directory"
        )
    if not overwrite:
        raise SkysiftError(
            f"{directory}: holds a run already; add `overwrite` to replace it, or choose another directory"
        )


def _is_skysift_file(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(2880)
    return any(signature in head for signature in _FILE_SIGNATURES)


def commit_run(
    result: SearchResult,
    directory: Path,
    checkpoints: DiskCheckpointStore,
    inputs: list[str],
    write_gallery: Callable[[Run], object],
) -> Run:
    """Write the run to a staging directory, call ``write_gallery`` on it, and move it to ``directory``."""
    # The staging directory has the run's own name, which the gallery shows.
    staging = directory / _STAGING_DIRECTORY / (directory.resolve().name or "run")
    shutil.rmtree(staging.parent, ignore_errors=True)
    (staging / MAP_DIRECTORY).mkdir(parents=True)
    images = _stage_maps(result, checkpoints, staging)
    metadata = make_run_metadata(dataclasses.replace(result, images=images), directory, inputs)
    write_candidates(result.table, staging / CANDIDATES_FILE)
    write_objects(result.objects, staging / OBJECTS_FILE)
    write_run_metadata(metadata, staging / METADATA_FILE)
    write_gallery(Run(staging, metadata, result.table, result.objects))
    _replace_run_files(staging, directory, _get_map_paths(images))
    return Run(directory, metadata, result.table, result.objects)


def _stage_maps(result: SearchResult, checkpoints: DiskCheckpointStore, staging: Path) -> list[ImageMetadata]:
    """Put each mosaic's maps into ``staging`` under their final names, and return the updated records."""
    if result.mode is SearchMode.CUTOUTS:
        return result.images
    outlines_by_file = group_outlines_by_file(result.table, result.objects)
    staged = []
    prefixes = make_map_prefixes([image.file for image in result.images])
    for image, prefix in zip(result.images, prefixes, strict=True):
        if image.map:
            _link_or_copy(checkpoints.get_map_path(image.map), staging / (prefix + MAP_SUFFIX))
            image = msgspec.structs.replace(image, map=prefix + MAP_SUFFIX)
        if (image.map or image.file in outlines_by_file) and result.objects.count <= MAX_OBJECT_ID:
            outlines = outlines_by_file.get(image.file, result.objects.outlines[:0])
            with suppress(SkysiftError):  # The mosaic, and so its WCS, was removed after it was measured.
                sky = result.provenance.get_input(image.file).open(result.settings).image.sky
                write_segmentation_map(outlines, image.shape, sky, staging / (prefix + SEGMENTATION_SUFFIX))
                image = msgspec.structs.replace(image, segmentation_map=prefix + SEGMENTATION_SUFFIX)
        staged.append(image)
    return staged


def _link_or_copy(source: Path, destination: Path) -> None:
    """Link instead of moving, so that the checkpoint survives a later failure."""
    try:
        os.link(source, destination)
    except OSError:  # Not every file system has hard links.
        with write_atomically(destination) as temporary:
            shutil.copyfile(source, temporary)


def _replace_run_files(staging: Path, directory: Path, map_paths: list[str]) -> None:
    """Move the new files in. ``run.json`` is removed first and added last, so no mixture opens as a run."""
    marker = directory / REPLACEMENT_MARKER
    old_map_paths = _list_map_paths(directory / METADATA_FILE) + _list_map_paths(marker)
    if map_paths:
        (directory / MAP_DIRECTORY).mkdir(exist_ok=True)
    if (directory / METADATA_FILE).exists():
        (directory / METADATA_FILE).replace(marker)
    marker.touch()
    # Each sync orders the renames before it ahead of those after it, even across a power failure.
    sync_directory(marker.parent)
    sync_directory(directory)
    for name in old_map_paths:
        (directory / name).unlink(missing_ok=True)
    for name in (*map_paths, CANDIDATES_FILE, OBJECTS_FILE, GALLERY_FILE):
        shutil.move(staging / name, directory / name)
    if map_paths:
        sync_directory(directory / MAP_DIRECTORY)
    sync_directory(directory)
    shutil.move(staging / METADATA_FILE, directory / METADATA_FILE)
    sync_directory(directory)
    marker.unlink()
    _remove_empty_directories(directory / MAP_DIRECTORY)
    shutil.rmtree(directory / WORK_DIRECTORY, ignore_errors=True)


def _get_map_paths(images: list[ImageMetadata]) -> list[str]:
    return [path for image in images for path in (image.map, image.segmentation_map) if path]


def _list_map_paths(metadata_path: Path) -> list[str]:
    try:
        return _get_map_paths(read_run_metadata(metadata_path).images)
    except SkysiftError, OSError:
        return []
