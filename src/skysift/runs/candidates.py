"""``candidates.fits``: a run's table, in any format version."""

from collections.abc import Container
from pathlib import Path

from astropy.table import Table

from skysift.runs.fits_table import read_fits_table, write_fits_table
from skysift.search.flags import Flag, flag_names
from skysift.search.records.schema import COLUMNS, describe_columns


def write_candidates(table: Table, path: Path) -> None:
    """Write a table of candidates."""
    flags = ", ".join(f"{flag.value} {flag_names(flag)[0]}" for flag in Flag)
    write_fits_table(table, path, "CANDIDATES", [f"flags: {flags}"])


def read_candidates(path: Path) -> Table:
    """Read a table of candidates, of any format version."""
    table = read_fits_table(path, COLUMNS)
    if table.meta.get("FORMAT") == 1:
        # A catalogue's column may have a name that a later version reserved.
        rename_input_columns(table, {name for name, spec in COLUMNS.items() if spec.is_optional})
    describe_columns(table, [name for name in COLUMNS if name in table.colnames])
    return table


def rename_input_columns(table: Table, reserved_names: Container[str]) -> None:
    """Prefix ``input_`` to each column whose name, in lower case, is one of ``reserved_names``."""
    for name in [name for name in table.colnames if name.lower() in reserved_names]:
        used_names, new_name = {used.casefold() for used in table.colnames}, f"input_{name}"
        while new_name.casefold() in used_names:
            new_name = f"input_{new_name}"
        table.rename_column(name, new_name)
