"""Shape features for a run of format version 1, which stores none: the search's own code measures them."""

import hashlib
import zipfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skysift.errors import SkysiftError
from skysift.io.atomic import write_atomically
from skysift.measures.base import MeasurementError
from skysift.measures.resampling import Indices, Records
from skysift.runs.folder import METADATA_FILE, Run
from skysift.search import tasks
from skysift.search.records.objects import OBJECT_SHAPE
from skysift.search.settings import make_settings

CACHE_NAME = "shapes.npz"


class RowShapes(NamedTuple):
    """`OBJECT_SHAPE` records, and each row's index in them, or -1."""

    shapes: Records
    object_indices: Indices


def load_or_measure_shapes(run: Run) -> RowShapes:
    """Return the shapes of the objects at the run's rows. A row of an unreadable image has none."""
    path, key = run.path / CACHE_NAME, _compute_cache_key(run)
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
        if (cache := np.load(file))["key"] == key:
            return RowShapes(cache["shapes"], cache["object_indices"])
    result, is_complete = _measure_shapes(run)
    if is_complete:  # An unreadable image may become readable again.
        with suppress(OSError), write_atomically(path) as temporary, temporary.open("wb") as output:
            np.savez(output, key=key, shapes=result.shapes, object_indices=result.object_indices)
    return result


def _compute_cache_key(run: Run) -> str:
    positions = run.table["x"].value.tobytes() + run.table["y"].value.tobytes()
    return hashlib.sha256(
        (run.path / METADATA_FILE).read_bytes() + positions + repr(OBJECT_SHAPE).encode()
    ).hexdigest()


def _measure_shapes(run: Run) -> tuple[RowShapes, bool]:
    """Return the shapes, and whether every image was readable."""
    table, rows_by_file = run.table, defaultdict(list)
    for row in np.flatnonzero(np.isfinite(table["complexity"])):
        rows_by_file[str(table["file"][row])].append(row)
    settings = make_settings(**{name: run.settings[name] for name in ("beam", "hdu", "plane")})
    targets = np.column_stack([table["x"].value, table["y"].value])
    parts, object_indices = [np.empty(0, OBJECT_SHAPE)], np.full(len(table), -1)
    object_count, is_complete = 0, True
    for file, rows in rows_by_file.items():
        try:
            result = tasks.process_image_serially(
                replace(run.get_input(file).open(settings), targets=targets[rows])
            )
        except MeasurementError:
            continue
        except SkysiftError, OSError:
            is_complete = False
            continue
        ids = result.rows["object_id"]
        used_ids = np.unique(ids[ids > 0])
        object_indices[rows] = np.where(ids > 0, object_count + used_ids.searchsorted(ids), -1)
        parts.append(result.objects.shapes[used_ids - 1])
        object_count += len(used_ids)
    return RowShapes(np.concatenate(parts), object_indices), is_complete
