"""Readers for the formats that declare their columns: FITS, VOTable, Parquet, ECSV, IPAC, CDS, SExtractor."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
lazy from astropy.io import fits, votable
lazy from astropy.table import MaskedColumn, Table, serialize
lazy from astropy.table.meta import get_header_from_yaml
lazy from pyarrow import parquet

from skysift.errors import SkysiftError, suppress_warnings
from skysift.io import limits
from skysift.io.catalogues.frames import find_frame_declarations
from skysift.io.catalogues.loaded import MULTIPLE_TABLES_NOTE, ColumnMetadata, LoadedTable, PositionPredicate
from skysift.io.catalogues.text_types import to_fixed_width
from skysift.io.errors import translate_decode_errors
from skysift.io.files import open_file, open_table
from skysift.io.hdus import iter_hdus

#: The start of a file in each format, by Astropy's name for it.
_SIGNATURES = {
    "FITS": rb"SIMPLE  =",
    "Parquet": rb"PAR1",
    "VOTable": rb"<(?s:.*)VOTABLE",
    "ECSV": rb"# %ECSV",
    "IPAC": rb"(\\.*\n|\s*\n)*\|.*\|\s*\n\|\s*(char|int|long|double|real|float|date|[cildrf])\s*\|",
    "CDS": rb"(?s:.*)Byte-by-byte Description",
    "SExtractor": rb"# +1 [A-Z_]+ .*\n# +\d+ [A-Z_]+",
}


def load_declared_table(path: Path, has_positions: PositionPredicate) -> LoadedTable | None:
    """Read a file in one of these formats, recognised by its content. Return None for any other file."""
    file, head = open_file(path)
    start = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not (name := next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start)), None)):
        return None
    description = name if name == "VOTable" else f"{name} table"
    with open_table(file) as stream, suppress_warnings(), translate_decode_errors(description):
        match name:
            case "FITS":
                # This pass checks each header against the limits and the file's size, which Astropy does not.
                hdu_count = sum(1 for _ in iter_hdus(file, head))
                with fits.open(stream, memmap=False) as hdus:
                    return load_hdus([hdus[index] for index in range(hdu_count)], has_positions)
            case "VOTable":
                return _read_votable(stream.read(), has_positions)
            case "Parquet":
                return _read_parquet(stream)
        lines = stream.read().decode("utf-8-sig").splitlines()
        limits.check_rows(len(lines))
        return LoadedTable.from_table(Table.read(lines, format=f"ascii.{name.lower()}", guess=False))


def load_hdus(hdus: Any, has_positions: PositionPredicate) -> LoadedTable:
    """Read the first table with positions, or else the first table, from a sequence of FITS HDUs."""
    tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
    if not tables:
        raise SkysiftError("this FITS file holds no table")
    usable = [
        hdu for hdu in tables if has_positions({n: m.ucd for n, m in _read_fits_metadata(hdu.header).items()})
    ]
    hdu = (usable or tables)[0]
    limits.check_rows(hdu.header["NAXIS2"])
    if hdu.columns.dtype.itemsize > 8 * hdu.header["NAXIS1"]:
        raise SkysiftError("the FITS header is damaged: its columns are wider than its rows")
    table = Table.read(hdu, format="fits", unit_parse_strict="silent")
    frames = LoadedTable.from_table(table).frames or find_frame_declarations(hdus[0].header)
    metadata = _read_fits_metadata(hdu.header)
    if hdus[0].header.get("VOTMETA") is True:  # TOPCAT's "FITS-plus" keeps COOSYS in a VOTable in HDU 0.
        document = _parse_votable(hdus[0].data.tobytes())
        declared = _load_votable_element(document, list(document.iter_tables())[tables.index(hdu)])
        frames = frames or declared.frames
        for name in metadata.keys() & declared.metadata.keys():
            metadata[name] = replace(
                metadata[name], frame=metadata[name].frame or declared.metadata[name].frame
            )
    for name in metadata.keys() & set(table.colnames):  # Astropy stores descriptions in COMMENT cards.
        description = metadata[name].description or table[name].info.description or ""
        metadata[name] = replace(metadata[name], description=description)
    table.meta.clear()
    return LoadedTable(table, metadata, frames, (MULTIPLE_TABLES_NOTE,) * (len(usable) > 1))


def _read_fits_metadata(header: fits.Header) -> dict[str, ColumnMetadata]:
    def get_text(number: int, *prefixes: str) -> str:
        return next((str(value) for prefix in prefixes if (value := header.get(f"{prefix}{number}"))), "")

    metadata = {}
    for number in range(1, header["TFIELDS"] + 1):
        axis_type = re.match("[GES]LON|", get_text(number, "TCTYP"))[0]  # type: ignore[index]
        metadata[get_text(number, "TTYPE")] = ColumnMetadata(
            unit=get_text(number, "TUNIT"),
            ucd=get_text(number, "TUCD", "TBUCD"),
            description=get_text(number, "TCOMM") or header.comments[f"TFORM{number}"],
            frame=f"{axis_type or get_text(number, 'RADE')} {get_text(number, 'EQUI')}".strip(),
        )
    return metadata


def _read_votable(xml: bytes, has_positions: PositionPredicate) -> LoadedTable:
    document = _parse_votable(xml)
    if not (tables := list(document.iter_tables())):
        raise SkysiftError("this VOTable holds no table")
    usable = [table for table in tables if has_positions({f.name: f.ucd or "" for f in table.fields})]
    loaded = _load_votable_element(document, (usable or tables)[0])
    return replace(loaded, notes=(MULTIPLE_TABLES_NOTE,) * (len(usable) > 1))


def _parse_votable(xml: bytes) -> Any:
    """Parse a VOTable, unless Astropy would fetch other files or allocate memory for absent data."""
    if re.search(rb"<(\w+:)?STREAM\s[^<>]*href|<!ENTITY", xml):
        raise SkysiftError("this VOTable refers to data outside itself; save it with its rows included")
    row_count = max(xml.count(b"<TR"), 1)
    row_width = sum(int(size) for size in re.findall(rb"arraysize\s*=\s*[\"'](\d{1,18})", xml))
    limits.check_rows(row_count)
    limits.check_limit(row_count * row_width, max(100 * len(xml), 2**20), "declared characters")
    xml = re.sub(rb"(<(?:\w+:)?TABLE\s[^<>]*?)\bnrows\s*=\s*[\"']\d*[\"']", rb"\1", xml)
    return votable.parse(io.BytesIO(xml), verify="ignore")


def _load_votable_element(document: Any, element: Any) -> LoadedTable:
    # The schema's default system is FK5, but an equinox such as B1950 is the stronger evidence.
    systems = {
        each.ID: f"{each.system or ''} {each.equinox or ''}".strip() for each in document.iter_coosys()
    }
    table, metadata = element.to_table(use_names_over_ids=True), {}
    for field, column in zip(element.fields, table.itercols(), strict=True):
        metadata[column.name] = ColumnMetadata(
            str(column.unit or ""), field.ucd or "", field.description or "", systems.get(field.ref, "")
        )
        column.meta = {}
    table.meta.clear()
    referenced = {field.ref for each in document.iter_tables() for field in each.fields}
    frames = tuple(
        frame for identifier, frame in systems.items() if identifier is None or identifier not in referenced
    )
    parameters = {each.name.lower(): each.value for each in (*document.params, *element.params)}
    return LoadedTable(table, metadata, frames or find_frame_declarations(parameters))


def _read_parquet(stream: IO[bytes]) -> LoadedTable:
    """Read with PyArrow, because Astropy's Parquet reader requires pandas."""
    source, table = parquet.ParquetFile(stream), Table()
    limits.check_rows(source.metadata.num_rows)
    limits.check_limit(source.metadata.num_rows * source.metadata.num_columns, limits.TABLE_CELLS, "cells")
    for name in source.schema_arrow.names:  # One column at a time bounds the memory that Arrow holds.
        column = source.read([name]).column(0)
        if str(column.type) in ("string", "large_string"):
            slices = (column.slice(start, 2**16).fill_null("") for start in range(0, len(column), 2**16))
            text = to_fixed_width([part.to_numpy().astype(np.dtypes.StringDType()) for part in slices])
            table.add_column(text, name=name, copy=False)
            continue
        values, mask = column.to_numpy(), column.is_null().to_numpy()
        values = values if values.dtype.kind in "biuf" else values.astype(np.object_)
        table[name] = MaskedColumn(values, mask=mask) if mask.any() else values
    keywords = {
        key.decode(): value.decode(errors="replace")
        for key, value in (source.schema_arrow.metadata or {}).items()
    }
    if "table_meta_yaml" not in keywords:
        return LoadedTable(table, frames=find_frame_declarations(keywords))
    header = get_header_from_yaml(keywords["table_meta_yaml"].splitlines())
    table.meta = header.get("meta", {})
    for declared in header["datatype"]:
        for attribute in declared.keys() & {"unit", "description", "meta"}:
            setattr(table[declared["name"]], attribute, declared[attribute])
    # This restores masks and SkyCoord columns, with their frames. Astropy has no public equivalent.
    return LoadedTable.from_table(serialize._construct_mixins_from_columns(table))
