"""The candidates as a LaTeX table for a paper."""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np
from astropy.table import Column, Table

from skysift.runs.exports.tables import format_cells, is_text
from skysift.search.records.schema import COLUMNS

#: As many columns as fit the full width of a journal's page.
_SKY_COLUMNS = ("name", "ra", "dec", "size_arcsec", "flux", "flux_error", "complexity")
_PIXEL_COLUMNS = ("name", "x", "y", "size", "flux", "flux_error", "complexity")
_SIGNIFICANT_DIGITS, _ERROR_DIGITS = 4, 2
#: Positions, by unit, and the position angle have a fixed number of decimals instead.
_DECIMALS = {"deg": 5, "pix": 1}
_POSITION_ANGLE_DECIMALS = 1
#: Computed by ``skysift match``, and exported with the catalogue's name as a prefix.
_MATCH_MEASUREMENTS = ("ra", "dec", "separation", "chance")
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    # After the \\ that ends a row, these would be read as its arguments.
    | {character: "{" + character + "}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


def select_paper_columns(table: Table) -> Table:
    """Reduce a whole table of candidates to the columns that fit a page. Any other table is unchanged."""
    if not all(spec.is_optional or name in table.colnames for name, spec in COLUMNS.items()):
        return table
    has_only_pixels = np.isnan(table["ra"]).all() and np.isfinite(table["x"]).any()
    names = [name for name in (_PIXEL_COLUMNS if has_only_pixels else _SKY_COLUMNS) if name in table.colnames]
    return table[[name for name in names if name == "name" or np.isfinite(table[name]).any()]]


def write_latex(table: Table, path: Path) -> None:
    """Write a ``table`` environment that needs no package, with a row of units and rounded measurements."""
    measurement_names = _find_measurement_names(table)
    columns = [
        Column(
            np.array(_format_latex_cells(table, name, is_rounded=name in measurement_names), object),
            escape_latex(name),
            unit=table[name].unit,
        )
        for name in table.colnames
    ]
    alignments = "".join("l" if is_text(column) else "r" for column in table.itercols())
    rules = {"header_start": r"\hline", "header_end": r"\hline", "data_end": r"\hline"}
    with path.open("w", newline="", encoding="utf-8") as file:
        Table(columns).write(file, format="ascii.latex", col_align=alignments, latexdict=rules)


def escape_latex(text: str) -> str:
    r"""Return one line of LaTeX that typesets ``text`` literally.

    >>> print(escape_latex(r"50% of a_b -- \input{x}"))
    50\% of a\_b -{}- \textbackslash{}input\{x\}
    """
    line = " ".join("".join(character if character.isprintable() else " " for character in text).split())
    # An empty group stops pairs of these from forming dashes and quotation marks.
    return re.sub(r"([-',])(?=\1)", r"\1{}", line.translate(_ESCAPES))


def _find_measurement_names(table: Table) -> set[str]:
    """Return the names of the columns that skysift computes, as opposed to those copied from a catalogue."""
    names = {*COLUMNS, "object_ra", "object_dec"}
    for name in table.colnames:
        if name.endswith(("_separation", "_chance")):
            names |= {f"{name.rpartition('_')[0]}_{suffix}" for suffix in _MATCH_MEASUREMENTS}
    return names


def _format_latex_cells(table: Table, name: str, *, is_rounded: bool) -> list[str]:
    column = table[name]
    if column.dtype.kind == "b" and column.ndim == 1:
        return [{True: "yes", False: "no", None: ""}[value] for value in column.tolist()]
    if column.dtype.kind == "f" and is_rounded:
        values = np.ma.filled(column, np.nan).tolist()
        if name in ("flux", "flux_error") and "flux_error" in table.colnames:
            pairs = zip(values, table["flux_error"], strict=True)
            return [_format_measurement(value, _get_error_decimals(error)) for value, error in pairs]
        is_angle = name == "position_angle"
        decimals = _POSITION_ANGLE_DECIMALS if is_angle else _DECIMALS.get(str(column.unit))
        return [_format_measurement(value, decimals) for value in values]
    return list(map(escape_latex, format_cells(column)))


def _get_error_decimals(error: float) -> int | None:
    """Return the decimal place of the error's last significant digit, which its value shares."""
    if not 0 < error < np.inf:
        return None
    return _ERROR_DIGITS - 1 - Decimal(f"{error:.{_ERROR_DIGITS - 1}e}").adjusted()


def _format_measurement(value: float, decimals: int | None) -> str:
    if not np.isfinite(value):
        return ""
    if decimals is None:
        # Decimal keeps the trailing zeros, which are significant.
        return format(Decimal(f"{value:z.{_SIGNIFICANT_DIGITS - 1}e}"), "f")
    return f"{round(value, decimals):z.{max(decimals, 0)}f}"
