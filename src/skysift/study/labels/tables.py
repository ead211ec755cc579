"""Find the names and labels in a table, however people have typed it."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from skysift.errors import SkysiftError
from skysift.io.catalogues.text_reader import TextTable, read_text_table
from skysift.study.labels.file_index import FileIndex

#: Whether each label means complex. None excludes the source.
IS_COMPLEX_BY_LABEL: dict[str, bool | None] = {
    **dict.fromkeys(("complex", "interesting", "yes", "y", "true", "1"), True),
    **dict.fromkeys(("simple", "no", "n", "false", "0"), False),
    **dict.fromkeys(("artefact", "artifact"), None),
}
#: Headings without spaces or punctuation, the likeliest first.
_NAME_HEADINGS = ("file", "filename", "filepath", "path", "image", "cutout", "name", "source", "object", "id")
_LABEL_HEADINGS = ("label", "labels", "iscomplex", "complex", "class", "classification", "category", "type")


class LabelRow(NamedTuple):
    """One label, and its location for error messages."""

    location: str
    name: str
    label: str

    def __str__(self) -> str:
        return f"{self.location} ({self.name!r}, {self.label!r})"


def normalise_label(label: str) -> str:
    """Return a label's canonical form. Programs write 1 as 1.0, 1,00 or 1e+00."""
    word = label.strip().lower().rstrip(".")
    return re.sub(r"^([01])([.,]0+)?(e\+?0+)?$", r"\1", word)


def _normalise_column_name(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _is_header(cells: Iterable[str]) -> bool:
    headings = set(map(_normalise_column_name, cells))
    # "complex" beside a file's name is a label, not a heading.
    expected = set(_LABEL_HEADINGS) - (set() if headings & set(_NAME_HEADINGS) else {"complex"})
    return bool(headings & expected)


def read_label_rows(path: str | os.PathLike[str], index: FileIndex) -> list[LabelRow]:
    """Read a table of labels, with or without a header. ``index`` tells which cells name a cutout."""
    first_row: list[str] = []

    def is_first_row(cells: list[str]) -> bool:
        """Accept a header or, for a file with none that is known, the first row of labels."""
        if _is_header(cells):
            return True
        if not first_row and any(
            normalise_label(cell) in IS_COMPLEX_BY_LABEL or index.find(cell) for cell in cells
        ):
            first_row.extend(cells)
        return cells == first_row

    table = read_text_table(path, is_header=is_first_row)
    cells, lines = table.rows, table.lines
    if table.names == first_row and not _is_boolean_header(first_row, cells, index):
        cells, lines = [first_row, *cells], [len(table.preamble) + 1, *lines]
    name, label = _choose_columns(path, table, cells, index)
    return [LabelRow(f"line {line}", row[name], row[label]) for row, line in zip(cells, lines, strict=True)]


def _is_boolean_header(first: list[str], rows: list[list[str]], index: FileIndex) -> bool:
    """Whether a first row with "complex" in it heads a column of yes and no, rather than labels a file."""
    below = {
        normalise_label(row[n])
        for n, cell in enumerate(first)
        if normalise_label(cell) == "complex"
        for row in rows
    }
    return bool(below) and not below & {"complex", "simple"} and not any(map(index.find, first))


def _choose_columns(
    path: str | os.PathLike[str], table: TextTable, rows: list[list[str]], index: FileIndex
) -> tuple[int, int]:
    """Return the columns of names and of labels, chosen by heading and then by content."""
    headings, sample = [_normalise_column_name(name) for name in table.names], rows[:1000]
    if len(headings) < 2:
        raise SkysiftError(f"{path}: needs two columns, such as 'file' and 'label', but has {table.names}")

    def find_best_columns(known: Sequence[str], match_counts: list[int], excluded: int) -> list[int]:
        """Return the columns of highest priority among the known headings, or all if none is known."""
        available = [n for n in range(len(headings)) if n != excluded]
        named = [n for n in available if headings[n] in known]
        priority = {n: (min(match_counts[n], 1), -known.index(headings[n])) for n in named} or {
            n: (match_counts[n], 0) for n in available
        }
        return [n for n in priority if priority[n] == max(priority.values())]

    label_counts = [
        sum(normalise_label(row[n]) in IS_COMPLEX_BY_LABEL for row in sample) for n in range(len(headings))
    ]
    label, *ties = find_best_columns(_LABEL_HEADINGS, label_counts, excluded=-1)
    if any(row[tie] != row[label] for tie in ties for row in rows):
        raise SkysiftError(f"{path}: cannot tell which column holds the labels; head just that one 'label'")
    file_counts = [
        len({n for row in sample for n in index.find(row[column])[:1]}) for column in range(len(headings))
    ]
    name, *ties = find_best_columns(_NAME_HEADINGS, file_counts, excluded=label)
    if file_counts[name] and any(
        index.find(row[tie]) != index.find(row[name]) for tie in ties for row in rows
    ):
        raise SkysiftError(f"{path}: cannot tell which column names the cutouts; head just that one 'file'")
    return name, label
