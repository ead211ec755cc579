"""The format of labels.csv: one row for each candidate and author."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from skysift.errors import SkysiftError
from skysift.io.csv_escaping import escape_formula, normalise_column_name, unescape_formula
from skysift.runs.label_entry import LABELS, Entry, format_field, parse_label, split_positions, split_tags
from skysift.runs.label_matching import MATCH_KEY_FORMATS
lazy from skysift.io.catalogues.text_reader import read_text_table

#: The versions of the file after and before an edit that was made outside skysift.
EDITED_NAME, BEFORE_EDIT_NAME = "labels.edited.csv", "labels.before-edit.csv"
#: Not bare numbers, which a spreadsheet might round or sum. A reader of version 1 would let one author
#: overwrite another's row, so a row with an author has a version that such a reader refuses.
_UNNAMED_FORMAT, _AUTHORED_FORMAT = "v1", "v2"
_FORMAT_PATTERN = re.compile(r"v\d+")

#: The column that stores each field of an `Entry`.
_ENTRY_COLUMNS = {
    "label": "label",
    "tags": "tags",
    "note": "note",
    "source": "label_source",
    "votes": "votes",
    "joined": "joined_positions",
    "detached": "detached_positions",
}
_TEXT_COLUMNS = frozenset({"name", "file", "author", *_ENTRY_COLUMNS.values()})
#: In the order of a new file. User-defined columns follow them.
COLUMNS = tuple(
    dict.fromkeys(
        (
            "name",
            "label",
            "tags",
            "note",
            *MATCH_KEY_FORMATS,
            "label_source",
            "votes",
            "format",
            "author",
            "saved_at",
            *_ENTRY_COLUMNS.values(),
        )
    )
)

#: The cells of `MATCH_KEY_FORMATS`, which identify an object.
type MatchKeys = tuple[str, ...]


@dataclass(eq=False)
class LabelRow:
    """One row's cells, by column key. Numbers and user-defined cells stay as they were written."""

    cells: dict[str, str] = field(default_factory=dict)
    #: The encoded row, cached so that a save formats only the rows that it changes.
    line: bytes | None = None

    @property
    def author(self) -> str:
        return self.cells.get("author", "")

    @property
    def name(self) -> str:
        return self.cells.get("name", "")

    @property
    def match_keys(self) -> MatchKeys:
        return tuple(self.cells.get(column, "") for column in MATCH_KEY_FORMATS)

    @property
    def save_time(self) -> float:
        """The POSIX time of the last save. A typed row is newest, and an undated saved row is oldest."""
        with suppress(ValueError, OSError, OverflowError):
            return datetime.fromisoformat(self.cells.get("saved_at", "")).timestamp()
        return 0.0 if self.cells.get("format") else float("inf")

    @cached_property
    def entry(self) -> Entry:
        texts = {name: self.cells.get(column, "") for name, column in _ENTRY_COLUMNS.items()}
        texts |= {name: "; ".join(split_positions(texts[name])) for name in ("joined", "detached")}
        tags = split_tags(texts.pop("tags"))
        return Entry(tags=tags, **texts)

    def set_entry(
        self, entry: Entry, author: str, match_keys: Mapping[str, str], *, is_newest: bool = True
    ) -> None:
        """Replace every cell except the user-defined ones. A row that is not the newest is left undated."""
        self.cells |= {column: format_field(entry, name) for name, column in _ENTRY_COLUMNS.items()}
        self.cells.update(
            match_keys,
            author=author,
            format=_AUTHORED_FORMAT if author else _UNNAMED_FORMAT,
            saved_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if is_newest else "",
        )
        self.entry, self.line = entry, None


@dataclass
class LabelFile:
    """The content of labels.csv. ``extra_columns`` holds the user-defined columns' headings by key."""

    #: An ordered set, so that removing a row takes constant time.
    rows: dict[LabelRow, None] = field(default_factory=dict)
    extra_columns: dict[str, str] = field(default_factory=dict)

    def has_extra_cells(self, row: LabelRow) -> bool:
        """Return whether ``row`` has a value in a user-defined column."""
        return any(row.cells.get(key) for key in self.extra_columns)

    def to_bytes(self) -> bytes:
        """Return the file as CSV in UTF-8."""
        lines = [_encode_line([*COLUMNS, *self.extra_columns.values()])]
        keys = (*COLUMNS, *self.extra_columns)
        for row in self.rows:
            if row.line is None:
                cells = ((key, row.cells.get(key, "")) for key in keys)
                row.line = _encode_line(
                    escape_formula(cell) if cell and key in _TEXT_COLUMNS else cell for key, cell in cells
                )
            lines.append(row.line)
        return b"".join(lines)


def _encode_line(cells: Iterable[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode()


def read_label_file(path: Path, content: bytes) -> LabelFile:
    """Parse the file at ``path``, whose bytes are ``content``. It may be several files, concatenated."""
    label_file = LabelFile()
    lines = content.splitlines(keepends=True)
    starts = [0, *_find_header_lines(lines)[1:]]
    if len(starts) == 1:
        _append_table(label_file, path, str(path))
        return label_file
    # Each part may have its own columns and separator, and the table reader takes one table from a path.
    with TemporaryDirectory(prefix="skysift-") as directory:
        for start, stop in zip(starts, [*starts[1:], len(lines)], strict=True):
            part_path = Path(directory, f"{start}.csv")
            part_path.write_bytes(b"".join(lines[start:stop]))
            _append_table(label_file, part_path, f"{path} (the table that starts at line {start + 1})")
    return label_file


def _find_header_lines(lines: list[bytes]) -> list[int]:
    """Return the indices of the ``lines`` that are headers, and not data or part of a quoted note."""
    indices, is_quoted = [], False
    for index, line in enumerate(lines):
        if not is_quoted and b"label" in line.lower():
            cells = set(re.findall(r"[^,;\t|\"\ufeff]+", line.decode(errors="replace")))
            names = set(map(normalise_column_name, cells))
            if _has_required_columns(names) and not any(map(_FORMAT_PATTERN.fullmatch, names)):
                indices.append(index)
        is_quoted ^= line.count(b'"') % 2 == 1
    return indices


def _has_required_columns(names: set[str]) -> bool:
    return "label" in names and ("name" in names or {"ra", "dec"} <= names)


def _append_table(label_file: LabelFile, path: Path, description: str) -> None:
    """Add the rows and columns of the table at ``path``, which errors call ``description``."""
    try:
        table = read_text_table(path, is_header=lambda cells: "label" in map(normalise_column_name, cells))
    except SkysiftError as error:
        raise SkysiftError(str(error).replace(str(path), description)) from None
    names = list(map(normalise_column_name, table.names))
    if not _has_required_columns(set(names)):
        raise SkysiftError(f"{description}: needs a column 'label', and 'name' or both 'ra' and 'dec'")
    keys, occurrences = [], Counter[str]()
    for name, heading in zip(names, table.names, strict=True):
        if name in COLUMNS and occurrences[name]:
            raise SkysiftError(f"{description}: has two columns called {name!r}; rename one")
        occurrences[name] += 1
        keys.append(name if name in COLUMNS else f"{name} {occurrences[name]}")
        if name not in COLUMNS:
            label_file.extra_columns.setdefault(keys[-1], heading)
    for cells, line_number in zip(table.rows, table.lines, strict=True):
        row = _parse_row(dict(zip(keys, cells, strict=True)), f"{description}, line {line_number}")
        label_file.rows[row] = None


def _parse_row(cells: dict[str, str], location: str) -> LabelRow:
    version = cells.get("format", "").lower()
    if _FORMAT_PATTERN.fullmatch(version) and version not in (_UNNAMED_FORMAT, _AUTHORED_FORMAT):
        raise SkysiftError(f"{location}: is in format {version}, which needs a newer skysift")
    label = parse_label(cells["label"])
    if label is None:
        raise SkysiftError(
            f"{location}: {cells['label']!r} is not a label; use {', '.join(LABELS)}, or move it to the tags"
        )
    texts = {key: unescape_formula(cells[key]) for key in _TEXT_COLUMNS & cells.keys()}
    return LabelRow(cells | texts | {"label": label})
