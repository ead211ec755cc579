"""A table as read from any source, with what the source declares about its columns."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
lazy from astropy.table import Table

from skysift.io.catalogues.frames import find_frame_declarations

#: Returns whether columns, given as UCDs by name, include a position.
type PositionPredicate = Callable[[Mapping[str, str]], bool]
MULTIPLE_TABLES_NOTE = "the file holds several tables, and only the first with positions is used"


@dataclass(frozen=True)
class ColumnMetadata:
    """A column's declared unit, UCD, description and frame, as spelt in the source; "" if undeclared."""

    unit: str = ""
    ucd: str = ""
    description: str = ""
    frame: str = ""


@dataclass(frozen=True)
class LoadedTable:
    """A table and its declarations.

    Attributes
    ----------
    metadata
        By column name, where the source declares more than Astropy's column holds.
    frames
        The frames declared for the whole table.
    notes
        Messages for the user on how the source was interpreted.
    line_numbers, raw_columns
        For plain text, each row's line number, and the unconverted cells of the name columns.
    """

    table: Table
    metadata: dict[str, ColumnMetadata] = field(default_factory=dict)
    frames: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    line_numbers: NDArray[np.int64] | None = None
    raw_columns: dict[str, NDArray[np.str_]] = field(default_factory=dict)

    @classmethod
    def from_table(cls, table: Table) -> LoadedTable:
        """Wrap a table whose declarations are in its ``meta``, its comments or its IPAC keywords."""
        keywords = parse_comment_keywords(np.ravel(table.meta.get("comments", ())).astype(str))
        if isinstance(ipac_keywords := table.meta.get("keywords"), Mapping):
            keywords |= {
                key: item.get("value") for key, item in ipac_keywords.items() if isinstance(item, dict)
            }
        return cls(table, frames=find_frame_declarations(keywords | dict(table.meta)))

    def get_ucds(self) -> dict[str, str]:
        """Return every column's UCD, or ""."""
        return {name: self.get_metadata(name).ucd for name in self.table.colnames}

    def get_metadata(self, name: str) -> ColumnMetadata:
        """Return the source's declarations for a column, or else the column's own attributes."""
        info = self.table[name].info
        meta = info.meta or {}
        return self.metadata.get(name) or ColumnMetadata(
            str(getattr(info, "unit", None) or ""),
            str(meta.get("ucd") or ""),
            info.description or "",
            "".join(find_frame_declarations(meta)),
        )

    def format_cell_location(self, name: str, index: int) -> str:
        """Describe the cell of column ``name`` in the row at ``index``, for an error message."""
        if self.line_numbers is None:
            return f"{name} in row {index + 1}"
        return f"{name} on line {self.line_numbers[index]}"


def parse_comment_keywords(lines: Iterable[str]) -> dict[str, str]:
    """Return the keywords of comment or title lines such as PyBDSF's "# Equinox : 1950.0"."""
    pattern = re.compile(r"""[#\\\s"]*(\w+)\s*[:=][\s'"]*([^\s'",;/|]*(?: [BJ]?\d{4}[.\d]*)?)""")
    return {match[1]: match[2] for line in lines if (match := pattern.match(line))}
