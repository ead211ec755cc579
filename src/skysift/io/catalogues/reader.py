"""Source catalogues: the table, and each row's ICRS position and name."""

import os
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from astropy.io import fits
lazy from astropy.table import Table

from skysift.coordinates.frames import Frame
from skysift.errors import SkysiftError, suppress_warnings
from skysift.io import limits
from skysift.io.catalogues.columns import ColumnUcds, CoordinateColumns, find_column, find_name_columns
from skysift.io.catalogues.formats import load_declared_table, load_hdus
from skysift.io.catalogues.frames import parse_frame
from skysift.io.catalogues.loaded import ColumnMetadata, LoadedTable, PositionPredicate
from skysift.io.catalogues.positions import has_positions, read_positions
from skysift.io.catalogues.text_types import load_text_catalogue, to_fixed_width
from skysift.io.errors import prefix_errors_with_path, translate_decode_errors
from skysift.io.files import to_absolute_path


@dataclass(frozen=True)
class Catalogue:
    """A catalogue, with one entry in each array for every row of its table.

    Attributes
    ----------
    file
        The absolute path, or "catalogue" for a table in memory.
    table
        The catalogue's columns.
    ra, dec
        ICRS degrees; NaN where a row has no position.
    names
        Each row's name, which may be empty or repeat; None if no column holds names.
    ra_column, dec_column, name_column
        The columns used.
    frame
        The frame of the values in ``ra_column`` and ``dec_column``.
    notes
        Messages for the user on how the source was interpreted.
    """

    file: str
    table: Table
    ra: NDArray[np.float64]
    dec: NDArray[np.float64]
    names: NDArray[np.str_] | None
    ra_column: str
    dec_column: str
    name_column: str | None
    frame: Frame
    notes: tuple[str, ...] = ()


def read_catalogue(
    source: Any,
    *,
    ra_column: str | None = None,
    dec_column: str | None = None,
    name_column: str | None = None,
    catalog_frame: str | None = None,
) -> Catalogue:
    """Read a catalogue and find its positions and names.

    Parameters
    ----------
    source
        The path of a FITS, VOTable, Parquet, ECSV, IPAC, CDS, SExtractor or text table; a table HDU; a
        ``SkyCoord``; anything that makes an Astropy ``Table``; a pandas ``DataFrame``; or a `Catalogue`.
    ra_column, dec_column, name_column
        The columns to use. By default they are found from UCDs, then from their names.
    catalog_frame
        The frame of the positions, such as "galactic", "B1950" or "fk5 J1975". It overrides any declaration.

    Raises
    ------
    SkysiftError
        If the source cannot be read, or its position columns or their frame are ambiguous.
    """
    if isinstance(source, Catalogue):
        return source
    is_path = isinstance(source, str | os.PathLike)
    with prefix_errors_with_path(os.fspath(source) if is_path else "catalogue"):
        if (ra_column is None) != (dec_column is None):
            raise SkysiftError("give both `ra_column` and `dec_column`, or neither")
        frame_override = None if catalog_frame is None else parse_frame(str(catalog_frame))
        requested = (
            None if ra_column is None or dec_column is None else CoordinateColumns(ra_column, dec_column)
        )
        predicate = partial(has_positions, requested)
        select_names = partial(_select_name_columns, name_column)
        if is_path:
            path = to_absolute_path(source)
            loaded = load_declared_table(path, predicate) or load_text_catalogue(
                path, predicate, select_names
            )
        else:
            loaded = _load_object(source, predicate)
        if not len(loaded.table):
            raise SkysiftError("the table has no rows")
        _convert_object_columns(loaded, keep_frames=frame_override is not None)
        positions = read_positions(loaded, requested, frame_override)
        name_columns = select_names(loaded.get_ucds())
        return Catalogue(
            file=str(path) if is_path else "catalogue",
            table=loaded.table,
            ra=positions.ra,
            dec=positions.dec,
            names=_read_names(loaded, name_columns),
            ra_column=positions.columns.ra,
            dec_column=positions.columns.dec,
            name_column=" + ".join(name_columns) or None,
            frame=positions.frame,
            notes=loaded.notes,
        )


def _load_object(source: Any, predicate: PositionPredicate) -> LoadedTable:
    if isinstance(source, fits.HDUList | fits.BinTableHDU | fits.TableHDU):
        with suppress_warnings(), translate_decode_errors("FITS table"):
            return load_hdus(source if isinstance(source, fits.HDUList) else [source], predicate)
    if hasattr(source, "icrs"):
        source = {"position": source.reshape(-1)}
    try:
        if hasattr(source, "reset_index"):  # In pandas, a named index is a column too.
            table = Table.from_pandas(source.reset_index(drop=not any(source.index.names)))
            table.meta = dict(source.attrs)
        else:
            table = Table(source, copy=False)
    except TypeError, ValueError:
        raise SkysiftError(f"a {type(source).__name__} is not a path or a table") from None
    limits.check_rows(len(table))
    return LoadedTable.from_table(table)


def _convert_object_columns(loaded: LoadedTable, keep_frames: bool) -> None:
    """Replace what FITS cannot store: each SkyCoord by RA and Dec, and Python objects by text."""
    table = loaded.table
    for name in table.colnames:
        column = table[name]
        if hasattr(column, "icrs"):
            del table[name]
            prefix = f"{name}_" if {"ra", "dec"} & set(table.colnames) else ""
            position = (column if keep_frames else column.icrs).spherical
            table[f"{prefix}ra"], table[f"{prefix}dec"] = position.lon.to("deg"), position.lat.to("deg")
            loaded.metadata[f"{prefix}ra"] = ColumnMetadata(unit="deg", frame="ICRS")
        elif getattr(column, "dtype", None) == np.dtype(object):
            cells = ["" if cell is None else str(cell) for cell in column.tolist()]
            table[name] = to_fixed_width([np.array(cells, np.dtypes.StringDType())])


def _select_name_columns(name_column: str | None, ucds: ColumnUcds) -> list[str]:
    return (
        find_name_columns(ucds)
        if name_column is None
        else [find_column(list(ucds), name_column, "name_column")]
    )


def _read_names(loaded: LoadedTable, name_columns: list[str]) -> NDArray[np.str_] | None:
    names = None
    for name in name_columns:
        if loaded.table[name].ndim != 1:
            raise SkysiftError(f"{name} holds several values in each row: choose another with `name_column`")
        part = loaded.raw_columns[name] if name in loaded.raw_columns else _to_strings(loaded.table[name])
        names = part if names is None else names + "_" + part
    return names


def _to_strings(column: Any) -> NDArray[np.str_]:
    values = np.asarray(column)
    text = np.strings.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values
    text = np.strings.strip(text.astype(str, copy=False))
    text[np.ma.getmaskarray(column)] = ""
    return text
