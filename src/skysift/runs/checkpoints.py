"""Checkpoints on disk, from which an interrupted command resumes."""

from collections.abc import Callable
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from skysift.execution.build_id import BUILD_ID
from skysift.io.images.reader import Image
from skysift.measures.base import ScoreMap, TileArrays
from skysift.runs.maps import write_map
from skysift.search.records.results import CheckpointStore


class DiskCheckpointStore(CheckpointStore):
    """One file per checkpoint, named by a hash of its inputs and settings, and by skysift's build.

    Work from other inputs, settings or code therefore has another name, and is never loaded.
    """

    def __init__(self, directory: Path, on_progress: Callable[[float, int], None] | None = None) -> None:
        self.directory, self._on_progress = directory, on_progress
        directory.mkdir(parents=True, exist_ok=True)
        #: The checkpoints of an earlier command that this one has not loaded.
        self.unused_names = {path.name for path in directory.glob("*.npz")}
        self.reused_count = 0

    def load(self, key: str) -> TileArrays | None:
        path = self._get_path(key)
        if path.name not in self.unused_names:
            return None
        self.unused_names.remove(path.name)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
        except OSError, ValueError, EOFError, BadZipFile:
            return None
        self.reused_count += 1
        return arrays

    def save(self, key: str, arrays: TileArrays) -> None:
        # No fsync and no rename: a truncated file fails the archive's own checks, and is computed again.
        path = self._get_path(key)
        try:
            np.savez(path, **arrays)  # type: ignore[arg-type]
        except OSError as error:
            path.unlink(missing_ok=True)
            raise OSError(error.errno, error.strerror, str(path)) from error

    def discard(self, key: str) -> None:
        self._get_path(key).unlink(missing_ok=True)

    def has_map(self, path: str) -> bool:
        return self.get_map_path(path).exists()

    def save_map(self, path: str, score_map: ScoreMap, image: Image, unit: str) -> None:
        write_map(score_map, image, unit, self.get_map_path(path))

    def get_map_path(self, path: str) -> Path:
        """Return the file that holds the map ``path`` until the run is complete."""
        # Another suffix, so that a search of the enclosing directories does not list it as an image.
        return self.directory / Path(path).with_suffix(".map").name

    def report_progress(self, done: float, total: int) -> None:
        if self._on_progress:
            self._on_progress(done, total)

    def _get_path(self, key: str) -> Path:
        return self.directory / f"{key}-{BUILD_ID}.npz"
