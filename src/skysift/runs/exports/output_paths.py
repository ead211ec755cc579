"""Validate the paths of exports, and write them without losing existing files."""

import csv
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from skysift.errors import SkysiftError
from skysift.io.atomic import sync_directory
from skysift.runs import label_csv
from skysift.runs.folder import CANDIDATES_FILE, LABELS_FILE, OBJECTS_FILE, Run
from skysift.search.names import to_portable_stem

_RUN_FILES = (CANDIDATES_FILE, OBJECTS_FILE, LABELS_FILE, label_csv.EDITED_NAME, label_csv.BEFORE_EDIT_NAME)


def check_writable(directory: Path) -> None:
    """Refuse a directory that can be neither written to nor created."""
    existing = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise SkysiftError(f"{existing}: is not a writable directory")


def check_overwrite(paths: Sequence[Path], run: Run, overwrite: bool) -> None:
    """Refuse to replace ``paths`` of one directory without ``overwrite``, or if the run needs them."""
    check_writable(paths[0].parent)
    reserved = {(run.path / name).resolve() for name in _RUN_FILES}
    conflicts = [
        path for path in paths if path.exists() or (path.name in _RUN_FILES and path.resolve() in reserved)
    ]
    if not conflicts:
        return
    reserved |= {file.resolve() for file in run.list_input_files()}
    for path in conflicts:
        if path.resolve() in reserved:
            raise SkysiftError(f"{path}: the run needs this file; export under another name")
    if not overwrite:
        raise SkysiftError(f"{conflicts[0]}: already exists; pass `overwrite=True` to replace it")


def make_file_names(names: Iterable[str], suffix: str) -> list[str]:
    """Return a portable file name for each candidate, distinct even where letter case is ignored.

    >>> make_file_names(["J1+2", "../a b", "A_B", "con"], ".png")
    ['J1+2.png', 'a_b.png', 'A_B_3.png', '_con.png']
    """
    stems: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        stem = to_portable_stem(re.sub(r"[^A-Za-z0-9+.-]+", "_", name).strip("_.+-")[:100] or "candidate")
        while stem.lower() in stems:
            stem = f"{stem}_{number}"
        stems[stem.lower()] = stem
    return [stem + suffix for stem in stems.values()]


@contextmanager
def stage_directory(
    directory: Path, manifest: str, names: Sequence[str], run: Run, overwrite: bool
) -> Iterator[Path]:
    """Yield a temporary directory for ``names`` and ``manifest``, which move to ``directory`` on success.

    The manifest is a CSV file whose first column lists the others. The files that an earlier manifest lists
    are removed. No other file in ``directory`` is changed.
    """
    stale = _read_manifest_paths(directory / manifest)
    check_overwrite([directory / manifest, *stale, *(directory / name for name in names)], run, overwrite)
    created = not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".export-", dir=directory) as staging_directory:
            yield Path(staging_directory)
            for path in stale:
                path.unlink(missing_ok=True)
            for name in (manifest, *names):
                (Path(staging_directory) / name).replace(directory / name)
        sync_directory(directory)
    finally:
        if created and not any(directory.iterdir()):
            directory.rmdir()


def _read_manifest_paths(manifest: Path) -> list[Path]:
    if not manifest.is_file():
        return []
    with manifest.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        rows = [row for row in csv.reader(file) if row]
    # Another program's manifest.csv may list files that must not be removed.
    is_export = bool(rows) and {"name", "rank", "complexity"} <= {heading.lstrip("#") for heading in rows[0]}
    return [manifest.parent / row[0] for row in rows[1:] if is_export and re.fullmatch(r"\w[\w+.-]*", row[0])]
