"""The rows of delimited and fixed-width text tables, as programs write them and as people save them."""

import csv
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO

from skysift.errors import SkysiftError
from skysift.io import limits
from skysift.io.catalogues.text_dialect import (
    WHITESPACE,
    HeaderPredicate,
    detect_dialect,
    has_number,
    is_comment,
    is_separator_line,
    strip_comment_marker,
)
from skysift.io.errors import prefix_errors_with_path
from skysift.io.files import open_file, open_table, reject_unsupported_formats, to_absolute_path

#: The header must be among this many lines at the top. VizieR's preamble has one for each column.
_MAX_HEADER_LINES = 3000
_BLOCK_LENGTH = 2**20


@dataclass(frozen=True)
class TextTable:
    """A table of text cells, stripped of surrounding whitespace.

    Attributes
    ----------
    names
        The column headings as written. They may be empty or repeat.
    rows
        One cell for each heading, row by row.
    lines
        The 1-based line number on which each row starts.
    preamble
        The lines above the header.
    """

    names: list[str]
    rows: list[list[str]]
    lines: list[int]
    preamble: list[str]


def read_text_table(path: str | os.PathLike[str], *, is_header: HeaderPredicate | None = None) -> TextTable:
    """Read a UTF-8 table separated by commas, semicolons, tabs, bars or spaces. It may be gzipped.

    Titles, comments, empty rows, rules and repeats of the header are skipped. The header may be a comment.

    Parameters
    ----------
    path
        The file.
    is_header
        Returns whether the cells of a line could be the expected header. If no line passes, the likeliest
        header is used, so the caller must check the names.
    """
    with (
        prefix_errors_with_path(os.fspath(path)),
        open_row_reader(to_absolute_path(path), is_header) as reader,
    ):
        rows, lines = [], []
        for line_number, cells in reader.iter_rows():
            rows.append([cell.strip() for cell in cells])
            lines.append(line_number)
    return TextTable(reader.dialect.names, rows, lines, reader.preamble)


@contextmanager
def open_row_reader(path: Path, is_header: HeaderPredicate | None) -> Iterator[RowReader]:
    """Open a text table for one streaming pass over its rows."""
    # The csv module's process-wide default of 128 KiB is less than a cell of a Zooniverse export can hold.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_LENGTH))
    file, head = open_file(path)
    reject_unsupported_formats(head)
    try:
        with io.TextIOWrapper(open_table(file), encoding="utf-8-sig", newline="") as stream:
            yield RowReader(stream, is_header)
    except UnicodeDecodeError:
        raise SkysiftError("not UTF-8 text; save the table as 'CSV UTF-8'") from None
    except (EOFError, zlib.error) as error:
        raise SkysiftError(f"the gzip data are truncated or damaged ({error})") from None


class RowReader:
    """An iterator over the rows below the header.

    Attributes
    ----------
    preamble
        The lines above the header.
    units
        Each column's unit, from a comment (Selavy) or a line above a rule (VizieR), or "".
    has_more_tables
        Whether iteration stopped at the start of another table, as in a VizieR download.
    """

    def __init__(self, stream: IO[str], is_header: HeaderPredicate | None) -> None:
        blocks = _iter_line_blocks(stream)
        first_block = [*chain.from_iterable(islice(blocks, 2))]
        head = [line[:_BLOCK_LENGTH].rstrip("\r\n") for line in first_block[:_MAX_HEADER_LINES]]
        if any("\0" in line for line in head):
            raise SkysiftError("not a table in UTF-8 text; save it as 'CSV UTF-8'")
        self.dialect = dialect = detect_dialect(head, is_header)
        width, self._skipped_count = len(dialect.names), dialect.header_index + 1
        limits.check_limit(width, limits.TABLE_COLUMNS, "columns")
        self.preamble, self.units, self.has_more_tables = head[: dialect.header_index], [""] * width, False
        first, second, _, fourth = _pad_cells(head[self._skipped_count :], 4)
        precedes_only_rule = is_separator_line(second) and not any(map(is_separator_line, (first, fourth)))
        if precedes_only_rule or (is_comment(first) and "[" in first):
            split = dialect.split_fixed_width if dialect.separator == WHITESPACE else dialect.split_line
            if not has_number(cells := split(strip_comment_marker(first)) or []):
                self.units = [cell.strip("[]") for cell in _pad_cells(cells, width)]
                self._skipped_count += 1
        self._lines = chain(first_block[self._skipped_count :], chain.from_iterable(blocks))

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line number and its unstripped cells, one for each heading."""
        names, is_whitespace = self.dialect.names, self.dialect.separator == WHITESPACE
        width, row_count = len(names), 0
        max_row_count = min(limits.TABLE_ROWS, limits.TABLE_CELLS // width)
        for line_number, cells in (
            self._iter_whitespace_rows() if is_whitespace else self._iter_delimited_rows()
        ):
            first = cells[0].strip() if cells else ""
            if len(cells) != width:
                if first.startswith(("#Table", "#RESOURCE")):
                    self.has_more_tables = True
                    return
                if first.startswith(("#", "```")) or is_separator_line(" ".join(cells)):
                    continue
                # A short delimited row lacks its last cells; with whitespace, any cells could be missing.
                if "".join(cells[width:]).strip() or (is_whitespace and len(cells) > 1):
                    raise SkysiftError(
                        f"line {line_number} has {len(cells)} cells, but the header has {width}"
                    )
                cells = _pad_cells(cells, width)
            # The first cell settles most rows.
            if (first[:1] == "#" or first == names[0] or not first.lstrip("-=")) and not _is_data_row(
                cells, names
            ):
                continue
            if (row_count := row_count + 1) > max_row_count:
                limits.check_rows(row_count)
                limits.check_limit(row_count * width, limits.TABLE_CELLS, "cells", "leave out some columns")
            yield line_number, cells

    def _iter_whitespace_rows(self) -> Iterator[tuple[int, list[str]]]:
        for line_number, line in enumerate(self._lines, self._skipped_count + 1):
            if not line.isspace():
                yield line_number, [line] if is_comment(line) else self.dialect.split_line(line)

    def _iter_delimited_rows(self) -> Iterator[tuple[int, list[str]]]:
        # Without strict, one unclosed quotation mark would silently consume the rest of the file.
        reader = csv.reader(self._lines, delimiter=self.dialect.separator, skipinitialspace=True, strict=True)
        line_number = first_number = self._skipped_count + 1
        try:
            for cells in reader:
                yield line_number, cells
                line_number = first_number + reader.line_num
        except csv.Error as error:
            raise SkysiftError(
                f"line {line_number} has a misplaced or unclosed quotation mark ({error})"
            ) from None


def _iter_line_blocks(stream: IO[str]) -> Iterator[list[str]]:
    while text := stream.read(_BLOCK_LENGTH) + stream.readline(limits.LINE_LENGTH):
        lines = io.StringIO(text, newline="").readlines()
        if max(map(len, lines)) >= limits.LINE_LENGTH:
            raise SkysiftError(f"a line is over the limit of {limits.LINE_LENGTH:,} characters")
        yield lines


def _pad_cells(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _is_data_row(cells: list[str], names: list[str]) -> bool:
    """Return False for an empty row, a comment, a rule or a repeat of the header."""
    row = [cell.strip() for cell in cells]
    is_header = names in (row, [row[0].lstrip("#"), *row[1:]])
    is_empty = not any(cell.strip("-") for cell in row)
    return not (is_header or is_empty or row[0].startswith("# ") or is_separator_line(" ".join(row)))
