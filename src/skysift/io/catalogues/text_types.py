"""Conversion of a plain-text catalogue to typed columns, one batch of rows at a time."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import batched, chain, count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from astropy import units
lazy from astropy.table import Column, MaskedColumn, Table

from skysift.errors import suppress_warnings
from skysift.io import limits
from skysift.io.catalogues.angles import MISSING_VALUES, get_degrees_per_unit
from skysift.io.catalogues.frames import find_frame_declarations
from skysift.io.catalogues.loaded import (
    MULTIPLE_TABLES_NOTE,
    ColumnMetadata,
    LoadedTable,
    PositionPredicate,
    parse_comment_keywords,
)
from skysift.io.catalogues.text_reader import open_row_reader

_BATCH_CELLS = 2**12
_VIZIER_COLUMN = re.compile(r"#Column\t([^\t]+)\t(.*)\[ucd=([^\]]*)\]")
_VIZIER_COOSYS = re.compile(r"#Coosys\t[^\t]*\t(\w+(?: [BJ]?\d{4}[.\d]*)?)")
_THOUSANDS_POINT = re.compile(r"\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*")
_ZERO_PADDED = re.compile(r" 0\d")


def load_text_catalogue(
    path: Path,
    has_positions: PositionPredicate,
    select_name_columns: Callable[[Mapping[str, str]], list[str]],
    text_columns: frozenset[str] = frozenset(),
    keep_commented_rows: bool = False,
) -> LoadedTable:
    """Read a text catalogue. A column becomes numeric if all its cells are numbers or missing values.

    The text of numbers is not retained. The file is therefore read again, with ``text_columns``, if a
    column that began as numbers proves to be text, and with ``keep_commented_rows`` if every row starts
    with #, as names such as #12 do.
    """
    with open_row_reader(path, lambda cells: has_positions(dict.fromkeys(cells, ""))) as reader:
        names, column_units, rows = _deduplicate_names(reader.dialect.names), reader.units, reader.iter_rows()
        if first_row := next(rows, None):
            if _is_unit_row(first_row[1]):
                column_units = [cell.strip().strip("#[]() ") for cell in first_row[1]]
            else:
                rows = chain([first_row], rows)
        vizier = {match[1]: match for line in reader.preamble if (match := _VIZIER_COLUMN.match(line))}
        metadata = {
            name: ColumnMetadata(unit, vizier[name][3], vizier[name][2])
            if name in vizier
            else ColumnMetadata(unit)
            for name, unit in zip(names, column_units, strict=True)
        }
        raw_names = select_name_columns({name: each.ucd for name, each in metadata.items()})
        builders = [_ColumnBuilder(name in text_columns, name in raw_names) for name in names]
        line_numbers, commented_count = [np.empty(0, np.int64)], 0
        for batch in batched(rows, max(256, _BATCH_CELLS // len(names)), strict=False):
            kept = [row for row in batch if keep_commented_rows or not row[1][0].lstrip().startswith("#")]
            commented_count += len(batch) - len(kept)
            if kept:
                numbers, cells = zip(*kept, strict=True)
                line_numbers.append(np.array(numbers))
                decimal_comma = reader.dialect.separator == ";" and _has_decimal_comma(cells)
                for builder, column_cells in zip(builders, zip(*cells, strict=True), strict=True):
                    builder.append_batch(column_cells, decimal_comma)
    mixed_names = frozenset(name for name, builder in zip(names, builders, strict=True) if builder.is_mixed)
    is_all_commented = commented_count > 0 and len(line_numbers) == 1
    if mixed_names or is_all_commented:
        builders.clear()
        keep_commented_rows |= is_all_commented
        return load_text_catalogue(path, has_positions, select_name_columns, mixed_names, keep_commented_rows)
    table, raw_columns = Table(), {}
    for name in names:
        builder = builders.pop(0)  # Each column's batches are freed as soon as they are concatenated.
        column = builder.build_column()
        if name in raw_names:
            raw_columns[name] = (
                column.value if column.dtype.kind == "U" else to_fixed_width(builder.raw_batches)
            )
        if metadata[name].unit.strip("- ") and column.dtype.kind != "U":
            with suppress_warnings():
                column.unit = units.Unit(metadata[name].unit, parse_strict="silent")
        table.add_column(column, name=name, copy=False)
    frames = tuple(match[1] for line in reader.preamble if (match := _VIZIER_COOSYS.match(line)))
    notes = (f"rows left out because they start with #: {commented_count:,}",) * (commented_count > 0)
    return LoadedTable(
        table,
        metadata,
        frames or find_frame_declarations(parse_comment_keywords(reader.preamble)),
        notes + (MULTIPLE_TABLES_NOTE,) * reader.has_more_tables,
        np.concatenate(line_numbers),
        raw_columns,
    )


def to_fixed_width(batches: Sequence[NDArray[Any]]) -> NDArray[np.str_]:
    """Concatenate variable-width strings into the fixed-width dtype that Astropy and FITS use."""
    width = max((int(np.strings.str_len(batch).max(initial=1)) for batch in batches), default=1)
    limits.check_limit(
        4 * width * sum(map(len, batches)), limits.TABLE_BYTES // 4, "bytes in one column of text"
    )
    return np.concatenate([np.empty(0, "U1"), *batches], dtype=f"U{width}", casting="unsafe")


class _ColumnBuilder:
    """Accumulates one column as batches of numbers, until a batch holds text."""

    def __init__(self, is_text: bool, keep_raw: bool) -> None:
        self._is_text, self._keep_raw, self._has_numbers = is_text, keep_raw, False
        self._numeric_batches: list[NDArray[Any]] = []
        self.raw_batches: list[NDArray[Any]] = []

    @property
    def is_mixed(self) -> bool:
        """Whether text followed batches whose text was discarded."""
        return self._is_text and self._has_numbers and not self._keep_raw

    def append_batch(self, cells: Sequence[str], decimal_comma: bool) -> None:
        """Add the cells of the next rows."""
        if not self._is_text:
            if (numbers := _parse_cells(cells, decimal_comma)) is None:
                self._is_text = True
            else:
                self._has_numbers = self._has_numbers or np.ma.count(numbers) > 0
                self._numeric_batches.append(numbers)
        if self._keep_raw or not self._has_numbers:
            self.raw_batches.append(np.array(list(map(str.strip, cells)), np.dtypes.StringDType()))

    def build_column(self) -> Column:
        """Return the whole column, masked where numbers are missing."""
        if self._is_text or not self._has_numbers:
            return Column(to_fixed_width(self.raw_batches), copy=False)
        if not any(map(np.ma.isMaskedArray, self._numeric_batches)):
            return Column(np.concatenate(self._numeric_batches), copy=False)
        numbers = np.ma.concatenate(self._numeric_batches)
        return MaskedColumn(numbers.filled(np.nan if numbers.dtype.kind == "f" else 0), mask=numbers.mask)


def _parse_cells(cells: Sequence[str], decimal_comma: bool) -> NDArray[Any] | None:
    """Return the cells as numbers, masked where missing, or None if any is text."""
    if decimal_comma and any(map(_THOUSANDS_POINT.fullmatch, cells)):
        return None  # Beside decimal commas, 1.200 is ambiguous.
    if (numbers := _parse_numbers(cells)) is not None:
        return numbers
    is_missing = [cell.strip().lower() in MISSING_VALUES for cell in cells]
    filled = [
        "0" if missing else cell.replace("−", "-") for cell, missing in zip(cells, is_missing, strict=True)
    ]
    numbers = _parse_numbers([cell.replace(",", ".") for cell in filled] if decimal_comma else filled)
    return np.ma.array(numbers, mask=is_missing) if numbers is not None and any(is_missing) else numbers


def _parse_numbers(cells: Sequence[str]) -> NDArray[Any] | None:
    """Return the cells as integers or floats, or None if that would lose information, as for 007 or 12_3."""
    for parse in (int, float):
        try:
            numbers = np.fromiter(map(parse, cells), parse, len(cells))
        except OverflowError:
            return None
        except ValueError:
            continue
        text = " " + " ".join(cells)
        return None if "_" in text or (parse is int and _ZERO_PADDED.search(text)) else numbers
    return None


def _has_decimal_comma(rows: Sequence[list[str]]) -> bool:
    return re.search(r";[-+−]?[\d.]*,\d", ";".join(chain([""], *rows))) is not None


def _is_unit_row(cells: list[str]) -> bool:
    if any(cell.lstrip()[:1].isdigit() for cell in cells):
        return False
    return sum(get_degrees_per_unit(cell) is not None for cell in cells) >= 2


def _deduplicate_names(headings: list[str]) -> list[str]:
    """Return unique column names: a second "flux" becomes "flux_2", and an empty heading is numbered."""
    names: dict[str, None] = {}
    for number, heading in enumerate(headings, 1):
        name = " ".join(heading.split()) or f"column_{number}"
        candidates = chain([name], (f"{name}_{suffix}" for suffix in count(2)))
        names[next(candidate for candidate in candidates if candidate not in names)] = None
    return list(names)
