"""Detection of a text table's header line and separator."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from skysift.errors import SkysiftError

#: Returns whether the cells of a line could be the expected header.
type HeaderPredicate = Callable[[list[str]], bool]

#: The separator that stands for any run of spaces and tabs.
WHITESPACE = " "
_DELIMITERS = ("\t", ",", ";", "|")
_CHECKED_ROW_COUNT = 20
_MAX_FIXED_WIDTH_WORDS = 300
_MAX_TITLE_LINES = 50
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|\.\d+)([eEdD][+-]?\d+)?")
_SEPARATOR_LINE = re.compile(r"[-=\s|+:,;]*")
_WORD = re.compile(r'"[^"]*"|\S+')
# A word or a quoted phrase, optionally followed by a space and a unit in brackets.
_HEADING = re.compile(r'"[^"]*"|\S+(?: [(\[][^\s)\]]*[)\]](?!\S))?')
_FREE_TEXT_COLUMNS = ("comment", "comments", "note", "notes")


@dataclass(frozen=True)
class Dialect:
    """A table's header line, its 0-based index in the file, its column names, and the cell separator."""

    header_index: int
    header_line: str
    separator: str
    names: list[str]

    def split_line(self, line: str) -> list[str]:
        """Return the cells of one line."""
        if self.separator != WHITESPACE:
            return _split_delimited(line, self.separator)
        words = line.split() if '"' not in line else [word.strip('"') for word in _WORD.findall(line)]
        width = len(self.names)
        if len(words) == width:
            return words
        if len(words) >= width - 1 and self.names[-1].lower() in _FREE_TEXT_COLUMNS:
            return [*words[: width - 1], " ".join(words[width - 1 :])]
        return self.split_fixed_width(line) or words

    def split_fixed_width(self, line: str) -> list[str] | None:
        """Assign each word to the heading above it. Return None if the assignment is ambiguous."""
        spans = [
            match.span() for match in _HEADING.finditer(strip_comment_marker(self.header_line).expandtabs())
        ]
        if max(len(spans), len(line.split())) > _MAX_FIXED_WIDTH_WORDS:
            return None
        cells: list[list[str]] = [[] for _ in spans]
        line = line.expandtabs()
        for phrase in re.finditer(r"\S+(?: \S+)*", line):
            words = list(_WORD.finditer(line, *phrase.span()))
            overlaps = [
                [
                    column
                    for column, (start, end) in enumerate(spans)
                    if word.start() < end and word.end() > start
                ]
                for word in words
            ]
            for index, word in enumerate(words):
                # A word under no heading joins its neighbours, if they are in one column.
                columns = {
                    *next(filter(None, overlaps[index::-1]), ()),
                    *next(filter(None, overlaps[index:]), ()),
                }
                if len(columns) != 1:
                    return None
                cells[columns.pop()].append(word[0])
        return [" ".join(words) for words in cells]


def detect_dialect(lines: list[str], is_header: HeaderPredicate | None) -> Dialect:
    """Find the header among the first ``lines`` of a file.

    If no line satisfies ``is_header``, return the likeliest header, so that the caller can list its columns.
    """
    # Titles and comments can resemble a header, so a header must also match the rows below it.
    first = None
    for dialect in _iter_header_candidates(lines, is_header) if is_header else ():
        if _matches_rows(dialect, lines, is_header):
            return dialect
        first = first or dialect
    fallbacks = (
        each for each in _iter_header_candidates(lines, _is_non_numeric) if _matches_rows(each, lines, None)
    )
    if first := first or next(fallbacks, None):
        return first
    if not any(line.strip() for line in lines):
        raise SkysiftError("the file is empty")
    raise SkysiftError("no line names the columns; add a header line above the first row")


def is_comment(line: str) -> bool:
    """Return whether a line starts with #."""
    return line.lstrip().startswith("#")


def is_separator_line(line: str) -> bool:
    """Return whether a line is a horizontal rule of dashes or equals signs."""
    return ("---" in line or "===" in line) and _SEPARATOR_LINE.fullmatch(line) is not None


def has_number(cells: list[str]) -> bool:
    """Return whether any cell is a number."""
    return any(map(_NUMBER.fullmatch, cells))


def strip_comment_marker(line: str) -> str:
    """Replace the comment marker with spaces, which preserves column offsets."""
    return re.sub(r"^ *#+", lambda marker: " " * len(marker[0]), line)


def _iter_header_candidates(lines: list[str], is_header: HeaderPredicate) -> Iterator[Dialect]:
    """Yield possible headers, likeliest first: content lines from the top, then comments from the bottom."""
    content = [index for index, line in enumerate(lines) if _is_content(line) and not is_separator_line(line)]
    comments = [index for index, line in enumerate(lines) if is_comment(line)]
    for separators, min_width in ((_DELIMITERS, 2), ((WHITESPACE,), 2), ((",",), 1)):
        for index in content[:_MAX_TITLE_LINES] + comments[::-1]:
            line = lines[index]
            splits = [
                (_split_header(line, each), each) for each in separators if each in line or min_width < 2
            ]
            for names, separator in sorted(splits, key=lambda split: -len(split[0])):
                if len(names) >= min_width and is_header(names):
                    yield Dialect(index, line, separator, names)


def _matches_rows(dialect: Dialect, lines: list[str], is_header: HeaderPredicate | None) -> bool:
    below = islice(filter(_is_content, lines[dialect.header_index + 1 :]), _CHECKED_ROW_COUNT)
    rows = [dialect.split_line(line) for line in below if not is_separator_line(line)]
    if not rows:
        return is_header is not None or not any(map(_is_content, lines[: dialect.header_index]))
    if is_header and dialect.separator == WHITESPACE and rows[0] != dialect.names and is_header(rows[0]):
        return False
    width = len(dialect.names)
    return 2 * sum(len(row) >= width and not any(row[width:]) for row in rows) >= len(rows)


def _is_content(line: str) -> bool:
    return bool(line.strip()) and not is_comment(line)


def _is_non_numeric(names: list[str]) -> bool:
    words = names[0].split() if len(names) == 1 else names
    return 2 * sum(map(bool, names)) > len(names) and not has_number(words)


def _split_header(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE:
        return [heading.strip('"') for heading in _HEADING.findall(strip_comment_marker(line))]
    has_row_number_column = line.lstrip().startswith("#" + separator)
    names = _split_delimited(line if has_row_number_column else strip_comment_marker(line), separator)
    while names and not names[-1]:
        names.pop()
    return names


def _split_delimited(line: str, separator: str) -> list[str]:
    try:
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error:
        return []
