"""Any table as standard FITS, whatever columns and text a catalogue added to it."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote_from_bytes, unquote_to_bytes

import numpy as np
from astropy.io import fits
from astropy.table import Column, MaskedColumn, Table
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from skysift.errors import SkysiftError
from skysift.io.atomic import write_atomically
from skysift.runs.metadata import FORMAT_VERSION
from skysift.search.names import deduplicate_names
from skysift.search.records.schema import ENCODED_COLUMNS_KEY, ColumnSpec

#: A column's name must fit on one header card, with a suffix that makes it unique.
_MAX_NAME_LENGTH = 60
#: The only bytes that FITS allows in text, less the escape character.
_UNESCAPED_BYTES = bytes(range(0x20, 0x7F)).replace(b"%", b"")


def write_fits_table(table: Table, path: Path, extension_name: str, comments: Sequence[str] = ()) -> None:
    """Write any table. A column with text beyond printable ASCII is stored as percent-encoded UTF-8."""
    names = deduplicate_names(
        escape_header_text(name)[:_MAX_NAME_LENGTH].strip().replace("'", "_") or "_"
        for name in table.colnames
    )
    columns = {name: _to_fits_column(column) for name, column in zip(names, table.itercols(), strict=True)}
    encoded_names = [name for name, column in columns.items() if _needs_encoding(column)]
    columns |= {name: _percent_encode(np.asarray(columns[name])) for name in encoded_names}
    # FITS advises against names such as "S (mJy)", but allows them, and they are the user's.
    with warnings.catch_warnings(action="ignore", category=fits.verify.VerifyWarning):
        hdu = fits.table_to_hdu(Table(columns, copy=False), character_as_bytes=True)
    hdu.name = extension_name
    hdu.header["CREATOR"] = "skysift"
    hdu.header["FORMAT"] = (FORMAT_VERSION, "version of skysift's run format")
    hdu.header["LONGSTRN"] = ("OGIP 1.0", "long strings continue on CONTINUE cards")
    for key, value in table.meta.items():
        hdu.header[key] = escape_header_text(value)
    if encoded_names:
        hdu.header[ENCODED_COLUMNS_KEY] = json.dumps(encoded_names)
        hdu.header.add_comment(f"The columns in {ENCODED_COLUMNS_KEY} hold percent-encoded UTF-8 (RFC 3986).")
    for comment in comments:
        hdu.header.add_comment(comment)
    for number, column in enumerate(table.itercols(), 1):
        for key, text in _make_column_cards(column):
            hdu.header[f"{key}{number}"] = escape_header_text(text)
    primary = fits.PrimaryHDU()
    primary.header["CREATOR"] = "skysift"
    with write_atomically(path) as temporary:
        fits.HDUList([primary, hdu]).writeto(temporary)


def escape_header_text(text: str) -> str:
    """Return text for a header card, which holds only printable ASCII."""
    return " ".join(text.split()).encode("unicode_escape").decode().replace("\\\\", "\\")


def _make_column_cards(column: Any) -> Iterator[tuple[str, str]]:
    if (unit := getattr(column, "unit", None)) is not None:
        try:
            yield "TUNIT", unit.to_string("fits")
        except ValueError:  # A unit such as "%" is not in the standard, but is kept.
            yield "TUNIT", str(unit)
    if column.info.description:
        yield "TCOMM", column.info.description
    if ucd := (column.info.meta or {}).get("ucd"):
        yield "TUCD", str(ucd)


def _to_fits_column(column: Any) -> Column:
    """Return a column of a type that FITS has, without attributes. Any other type becomes UTF-8 text."""
    values = (
        np.asarray(column) if isinstance(column, np.ndarray) else np.array([str(item) for item in column])
    )
    kind = values.dtype.kind
    mask = False if values.dtype.names else np.asarray(getattr(column, "mask", False))
    if kind in "fc":
        stored_type = "c16" if kind == "c" else "f4" if values.itemsize <= 4 else "f8"
        values = values.astype(stored_type, copy=False)
        return Column(np.where(mask, np.nan, values) if np.any(mask) else values, copy=False)
    if kind in "iub" and not np.any(mask):
        return Column(values.astype(np.int16) if values.dtype == np.int8 else values, copy=False)
    if kind in "iub" and np.can_cast(values.dtype, np.int64):
        # FITS marks a missing integer with a sentinel, which must be a value that the column does not hold.
        return MaskedColumn(values.astype(np.int64), mask=mask, fill_value=np.iinfo(np.int64).min)
    if kind not in "US":
        values = np.array([_to_string(item) for item in values.flat], str).reshape(values.shape)
    values = values if kind == "S" else _encode_utf8(values)
    return Column(np.where(mask, b"", values) if np.any(mask) else values, copy=False)


def _to_string(item: Any) -> str:
    return "" if item is None else str(item.tolist() if isinstance(item, np.ndarray) else item)


def _encode_utf8(values: NDArray[np.str_]) -> NDArray[np.bytes_]:
    try:
        return values.astype("S")  # Many times faster, but only for ASCII.
    except UnicodeEncodeError:
        return np.strings.encode(values, "utf-8", "surrogateescape")


def _decode_utf8(values: NDArray[np.bytes_]) -> NDArray[np.str_]:
    try:
        return values.astype(str)
    except UnicodeDecodeError:
        return np.strings.decode(values, "utf-8", "surrogateescape")


def _needs_encoding(column: Column) -> bool:
    # NUL is the padding of shorter strings.
    return column.dtype.kind == "S" and bool(
        np.asarray(column).tobytes().translate(None, _UNESCAPED_BYTES + b"%\0")
    )


def _percent_encode(values: NDArray[np.bytes_]) -> Column:
    cells = [quote_from_bytes(cell, _UNESCAPED_BYTES) for cell in values.ravel().tolist()]
    return Column(np.array(cells, "S").reshape(values.shape), copy=False)


def _percent_decode(values: NDArray[np.bytes_]) -> NDArray[np.bytes_]:
    return np.array([unquote_to_bytes(cell) for cell in values.ravel().tolist()], "S").reshape(values.shape)


def read_fits_table(path: Path, schema: Mapping[str, ColumnSpec]) -> Table:
    """Read a table that has the columns of ``schema``, with text decoded and with NaN left unmasked."""
    try:
        with warnings.catch_warnings(action="ignore", category=AstropyWarning), path.open("rb") as file:
            table = Table.read(file, format="fits", hdu=1, mask_invalid=False, unit_parse_strict="silent")
        encoded_names = set(json.loads(table.meta.pop(ENCODED_COLUMNS_KEY, "[]")))
    except (OSError, ValueError, TypeError, KeyError, fits.VerifyError) as error:
        raise SkysiftError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from None
    for name, spec in schema.items():
        if name not in table.colnames and not spec.is_optional:
            raise SkysiftError(f"{path}: has no column {name!r}")
    table.meta.pop("LONGSTRN", None)
    for number, name in enumerate(table.colnames, 1):
        column = table[name]
        if column.dtype.kind == "S":
            values = _percent_decode(np.asarray(column)) if name in encoded_names else np.asarray(column)
            table[name] = column.copy(data=_decode_utf8(values))
        elif not column.dtype.isnative:
            table[name] = column.astype(column.dtype.newbyteorder("="))
        table[name].description = table.meta.pop(f"TCOMM{number}", None)
        if ucd := table.meta.pop(f"TUCD{number}", None):
            table[name].meta["ucd"] = ucd
    return table
