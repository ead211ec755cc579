"""Exports that are one file, in the format that its suffix names."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Table

from skysift.errors import SkysiftError
from skysift.io.atomic import write_atomically
from skysift.runs.candidates import write_candidates
from skysift.runs.exports import latex, moc, regions, tables
from skysift.runs.exports.output_paths import check_overwrite
from skysift.runs.folder import Run


class TableFormat(NamedTuple):
    """A writer of any table's cells."""

    write: Callable[[Table, Path], None]


class RegionFormat(NamedTuple):
    """A writer of the outlines of a run's rows, and the function that says which rows it can include."""

    write: Callable[[Run, Table, Path], None]
    is_included: Callable[[Table], np.ndarray]


#: To add a format, add its suffix here.
FORMATS: dict[str, TableFormat | RegionFormat] = {
    ".csv": TableFormat(tables.write_csv),
    ".ecsv": TableFormat(tables.write_ecsv),
    ".vot": TableFormat(tables.write_votable),
    ".xml": TableFormat(tables.write_votable),
    ".parquet": TableFormat(tables.write_parquet),
    ".fits": TableFormat(write_candidates),
    ".tex": TableFormat(latex.write_latex),
    ".reg": RegionFormat(regions.write_ds9, regions.has_position),
    ".crtf": RegionFormat(regions.write_crtf, regions.has_position),
    ".moc": RegionFormat(moc.write_moc, moc.has_sky_outline),
    ".moc.fits": RegionFormat(moc.write_moc, moc.has_sky_outline),
}


def get_export_format(path: Path) -> TableFormat | RegionFormat:
    """Return the format that a file's suffix names, in any letter case."""
    for suffix in ("".join(path.suffixes[-2:]).lower(), path.suffix.lower()):
        if suffix in FORMATS:
            return FORMATS[suffix]
    raise SkysiftError(f"{path}: its suffix must name a format: {' '.join(FORMATS)}")


def write_file(
    run: Run, table: Table, path: Path, *, columns: Sequence[str] = (), overwrite: bool = False
) -> int:
    """Write rows of a run to a file, and return how many it holds: regions omit rows with no position.

    ``columns`` names the columns of a table format, in order. By default all are written, except that LaTeX
    reduces a whole table of candidates to seven that fit a page.
    """
    export_format = get_export_format(path)
    if columns:
        if not isinstance(export_format, TableFormat):
            raise SkysiftError(f"{path}: `columns` applies to tables, not to regions")
        if unknown := [name for name in columns if name not in table.colnames]:
            raise SkysiftError(
                f"`columns` names {unknown[0]!r}, but the table has: {', '.join(table.colnames)}"
            )
        table = table[list(dict.fromkeys(columns))]
    elif export_format.write is latex.write_latex:
        table = latex.select_paper_columns(table)
    check_overwrite([path], run, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary:
        if isinstance(export_format, TableFormat):
            export_format.write(table, temporary)
            return len(table)
        export_format.write(run, table, temporary)
        return int(np.count_nonzero(export_format.is_included(table)))
