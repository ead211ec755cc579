"""The pixels round each exported row."""

from collections.abc import Callable, Iterator

import numpy as np
from astropy.table import Row, Table

from skysift.runs.exports.decisions import get_export_provenance
from skysift.runs.folder import Run
from skysift.visualization.stamp_reader import Stamp, StampReader

#: Called with the number of completed rows and the total.
type ProgressCallback = Callable[[float, int], None]


def has_pixels(run: Run, table: Table) -> np.ndarray:
    """Return which rows lie on an image that the search could read."""
    usable = [image.file for image in run.metadata.images]
    return np.isin(table["file"], usable) & np.isfinite(table["x"].value + table["y"].value)


def iter_stamps(
    run: Run,
    table: Table,
    width_pix: int | None,
    on_progress: ProgressCallback | None,
    *,
    frame_object: bool = False,
) -> Iterator[tuple[int, Row, Stamp | None]]:
    """Yield each row's index, the row, and its stamp if it has pixels. A missing image is an error."""
    reader, is_visible = StampReader(get_export_provenance(run, table)), has_pixels(run, table)
    # One image at a time, from bottom to top, which is the only fast order for a compressed one.
    for done_count, index in enumerate(np.lexsort((table["y"], table["file"])).tolist(), 1):
        row = table[index]
        stamp = None
        if is_visible[index]:
            stamp = reader.read_stamp(row, width_pix=width_pix, with_map=False, frame_object=frame_object)
        yield index, row, stamp
        if on_progress:
            on_progress(done_count, len(table))
