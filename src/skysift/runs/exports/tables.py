"""The candidates as CSV, ECSV, VOTable or Parquet."""

import csv
import io
import json
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from astropy.table import Column, MaskedColumn, Table
from numpy.typing import NDArray
lazy import pyarrow
lazy from astropy.io import votable
lazy from pyarrow import parquet

from skysift.io.csv_escaping import escape_formula
from skysift.search.records.schema import COLUMNS

#: The IVOA descriptors of our columns. The main ones let Aladin and TOPCAT find the positions.
UCDS = {name: spec.ucd for name, spec in COLUMNS.items()} | {
    "flag_names": "meta.code.qual",
    "label": "src.class",
    "tags": "meta.code",
    "note": "meta.note",
    "votes": "meta.note",
    "labels_by_author": "meta.note",
}
#: A text column that fixed-width padding would make larger than this holds Python strings instead.
_MAX_PADDED_CHARACTERS = 10_000_000
_CSV_BATCH_ROWS = 10_000
#: VOTable has no signed byte, and no wider unsigned integer.
_VOTABLE_TYPES = {"int8": np.int16, "uint16": np.int32, "uint32": np.int64}
# A declination such as -05:12:33 starts like a formula, but is harmless and must stay readable.
_SIGNED_DIGITS = re.compile(r"[+-]\d+[.: ][\d.: ]+")
# Astropy's ECSV strips cells, splits them at line breaks, and reads a leading # as a comment.
_UNSAFE_IN_ECSV = re.compile(r"^[\s#]|\s$|[^\S ]|[\x00-\x1f]")


def make_text_array(cells: Sequence[str]) -> NDArray[np.str_ | np.object_]:
    """Return text as an array whose size does not grow as the number of rows times the longest cell."""
    padded_size = len(cells) * max(map(len, cells), default=0)
    return np.array(cells, object if padded_size > _MAX_PADDED_CHARACTERS else str)


def is_text(column: Column) -> bool:
    """Whether each cell of a column is one string, of fixed width or not."""
    kind = column.dtype.kind
    return column.ndim == 1 and (
        kind in "SU" or (kind == "O" and all(isinstance(c, str) for c in column.data))
    )


def format_cells(column: Column) -> list[str]:
    """Return each cell as text. A missing value is empty, and an array is JSON."""
    if column.dtype.kind == "O" and is_text(column):
        return column.tolist()
    if column.ndim > 1 or column.dtype.kind == "O":
        return [json.dumps(np.asarray(cell).tolist(), default=str) for cell in column]
    # NumPy's text is the shortest that reads back as the same float32.
    cells = np.ma.filled(np.ma.asarray(column).astype(str), "").tolist()
    return cells if is_text(column) else ["" if cell == "nan" else cell for cell in cells]


def write_csv(table: Table, path: Path) -> None:
    """Write CSV, with text escaped so that no spreadsheet evaluates it."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(escape_formula, table.colnames))
        for start in range(0, len(table), _CSV_BATCH_ROWS):
            columns = table[start : start + _CSV_BATCH_ROWS].itercols()
            writer.writerows(zip(*map(_format_csv_cells, columns), strict=True))


def write_ecsv(table: Table, path: Path) -> None:
    """Write ECSV. A text column that plain ECSV would alter is stored with the format's JSON subtype."""
    table = table.copy(copy_data=False)
    for column in list(table.itercols()):
        if is_text(column) and any(map(_UNSAFE_IN_ECSV.search, format_cells(column))):
            table[column.name] = column.astype(object)
        elif column.ndim > 1 and not len(column):  # Astropy cannot read an empty column of arrays back.
            table[column.name] = column.ravel()
    with path.open("w", newline="", encoding="utf-8") as file:
        table.write(file, format="ascii.ecsv")


def write_votable(table: Table, path: Path) -> None:
    """Write a VOTable with units, UCDs and its coordinate system."""
    # A catalogue's own units and UCDs are passed on unchanged, standard or not.
    with warnings.catch_warnings(action="ignore", category=votable.exceptions.VOWarning):
        document = votable.from_table(Table(list(map(_to_votable_column, table.itercols())), copy=False))
        document.resources[0].coordinate_systems.append(votable.tree.CooSys(ID="icrs_frame", system="ICRS"))
        element = document.get_first_table()
        element.name = "skysift"
        for name in {"ra", "dec"}.intersection(table.colnames):
            element.get_field_by_id_or_name(name).ref = "icrs_frame"
        # Astropy's C writer overruns its buffer on a row of exactly 256, 512, ... characters, which can
        # crash the process: https://github.com/astropy/astropy/issues/20419
        document.to_xml(str(path), _debug_python_based_parser=True)


def write_parquet(table: Table, path: Path) -> None:
    """Write Parquet, with the units in the metadata that Astropy reads."""
    table, long_text = table.copy(copy_data=False), {}
    for column in list(table.itercols()):
        if column.dtype.kind == "O" and is_text(column):
            # Astropy writes only fixed-width text, so it gets a placeholder that Arrow then replaces.
            long_text[column.name] = column.tolist()
            table[column.name] = column.copy(data=np.zeros(len(column), "U1"))
        elif column.dtype.kind in "biuf" and np.ma.is_masked(column) and abs(column.filled(0)).max() < 2**53:
            # Astropy stores a mask as a separate column, and other readers would show the fill values.
            table[column.name] = column.astype(float).filled(np.nan)
    table.write(path, format="parquet")
    if long_text:
        stored = parquet.read_table(io.BytesIO(path.read_bytes()))
        metadata = stored.schema.metadata
        for name, cells in long_text.items():
            stored = stored.set_column(table.index_column(name), name, pyarrow.array(cells, pyarrow.string()))
            metadata[f"table::len::{name}".encode()] = str(max(map(len, cells), default=1))
        parquet.write_table(stored.replace_schema_metadata(metadata), path)


def _format_csv_cells(column: Column) -> list[str]:
    cells = format_cells(column)
    if not is_text(column):
        return cells
    return [cell if _SIGNED_DIGITS.fullmatch(cell) else escape_formula(cell) for cell in cells]


def _to_votable_column(column: Column) -> Column | MaskedColumn:
    """Return a column with its UCD, and with a type that VOTable has and that holds the same values."""
    if column.dtype.name == "uint64":
        column = column.astype(np.int64 if np.ma.filled(column, 0).max(initial=0) < 2**63 else str)
    elif column.dtype.name in _VOTABLE_TYPES:
        column = column.astype(_VOTABLE_TYPES[column.dtype.name])
    else:
        column = column.copy(copy_data=False)
    # A catalogue's own UCDs are kept, but only our name and position may be the main ones.
    ucd = UCDS.get(column.name) or column.meta.get("ucd", "").replace(";meta.main", "") or None
    column.meta = {**column.meta, "ucd": ucd}
    return column
