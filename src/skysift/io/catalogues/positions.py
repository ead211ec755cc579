"""A catalogue's positions in ICRS degrees, from whichever columns, notation and frame it uses."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from skysift.coordinates.frames import Frame
from skysift.coordinates.spherical import compute_separation_deg
from skysift.errors import SkysiftError
from skysift.io.catalogues import columns
from skysift.io.catalogues.angles import to_degrees
from skysift.io.catalogues.columns import ColumnUcds, CoordinateColumns
from skysift.io.catalogues.frames import ICRS, is_equatorial, resolve_frame
from skysift.io.catalogues.loaded import LoadedTable
from skysift.io.errors import format_name_list

#: Two pairs of columns within these separations hold one position: as numbers, or rounded or converted.
_NUMERIC_TOLERANCE_ARCSEC, _ROUNDED_TOLERANCE_ARCSEC = 2, 60
_COMPARED_ROW_COUNT = 200
_RA_SENTINELS = (-999, -999.9, -9999, -99999, 999, 9999, 1e20)
_DEC_SENTINELS = (-99, -99.9, -99.99, 99, *_RA_SENTINELS)


@dataclass(frozen=True)
class Positions:
    """ICRS degrees, NaN where a row has no position, with the columns and the frame that they came from."""

    ra: NDArray[np.float64]
    dec: NDArray[np.float64]
    columns: CoordinateColumns
    frame: Frame


def has_positions(requested: CoordinateColumns | None, ucds: ColumnUcds) -> bool:
    """Return whether the columns include the ``requested`` pair or, if that is None, any pair."""
    if requested is None:
        return bool(columns.find_coordinate_columns(ucds) or columns.find_sexagesimal_columns(list(ucds)))
    try:
        return all(columns.find_column(list(ucds), name, "") for name in requested)
    except SkysiftError:
        return False


def read_positions(
    loaded: LoadedTable, requested: CoordinateColumns | None, frame_override: Frame | None
) -> Positions:
    """Read the ``requested`` columns, or else the best pair, in ``frame_override`` or the declared frame."""
    pairs = _list_candidate_pairs(loaded, requested, frame_override)
    frames = {}
    for pair in pairs:
        try:
            frames[pair] = _get_declared_frame(loaded, pair)
        except SkysiftError:
            if frame_override is None:
                raise
            frames[pair] = frame_override

    def get_priority_key(pair: CoordinateColumns) -> tuple[bool, bool]:
        """Prefer the expected frame, then numbers to text, which is often rounded."""
        return frames[pair] != (frame_override or ICRS), loaded.table[pair.ra].dtype.kind not in "iuf"

    best, *others = sorted(pairs, key=get_priority_key)
    if frame_override is not None:
        frames = {pair: frame_override if frame == frames[best] else frame for pair, frame in frames.items()}
    positions = _read_pair(loaded, best, frames[best], len(loaded.table))
    for other in others:
        tolerance = _ROUNDED_TOLERANCE_ARCSEC if any(get_priority_key(other)) else _NUMERIC_TOLERANCE_ARCSEC
        if not _are_positions_consistent(loaded, positions, other, frames[other], tolerance):
            choices = "; ".join(" and ".join(pair) for pair in pairs[:12])
            raise SkysiftError(
                f"several pairs of columns hold positions ({choices}): "
                "choose with `ra_column` and `dec_column`"
            )
    return positions


def _list_candidate_pairs(
    loaded: LoadedTable, requested: CoordinateColumns | None, frame_override: Frame | None
) -> list[CoordinateColumns]:
    names, ucds = loaded.table.colnames, loaded.get_ucds()
    if requested:
        ra_column = columns.find_column(names, requested.ra, "ra_column")
        return [CoordinateColumns(ra_column, columns.find_column(names, requested.dec, "dec_column"))]
    if frame_override == Frame("Galactic") and (pairs := columns.find_galactic_columns(ucds)):
        return pairs
    if parts := columns.find_sexagesimal_columns(names):
        return [_combine_sexagesimal_columns(loaded, parts)]
    if pairs := columns.find_coordinate_columns(ucds):
        return pairs
    raise SkysiftError(
        "name the columns of RA and Dec with `ra_column` and `dec_column`; "
        f"the columns are {format_name_list(names)}"
    )


def _get_declared_frame(loaded: LoadedTable, pair: CoordinateColumns) -> Frame:
    longitude, latitude = map(loaded.get_metadata, pair)
    table_frames = loaded.frames
    if equinox_columns := [name for name in loaded.table.colnames if name.lower() == "equinox"]:
        equinoxes = np.unique(np.ma.compressed(loaded.table[equinox_columns[0]])).astype(str).tolist()
        table_frames = tuple(text for text in equinoxes if text not in ("", "nan")) or table_frames
    if table_frames and columns.find_galactic_columns(loaded.get_ucds()):
        # The table's declaration of a Galactic frame is then about those columns, not about RA and Dec.
        table_frames = tuple(text for text in table_frames if not text.lower().startswith("g"))
    return resolve_frame(
        pair.ra,
        ucd=longitude.ucd,
        description=longitude.description,
        column_frame=longitude.frame or latitude.frame,
        table_frames=table_frames,
    )


def _are_positions_consistent(
    loaded: LoadedTable,
    best: Positions,
    pair: CoordinateColumns,
    frame: Frame,
    tolerance_arcsec: float,
) -> bool:
    try:
        other = _read_pair(loaded, pair, frame, _COMPARED_ROW_COUNT)
    except SkysiftError:  # Not a usable alternative, as when Aegean writes XX:XX:XX for a failed fit.
        return True
    ra, dec = best.ra[:_COMPARED_ROW_COUNT], best.dec[:_COMPARED_ROW_COUNT]
    separation_arcsec = 3600 * compute_separation_deg(ra, dec, other.ra, other.dec)
    return bool(np.isfinite(ra).any() and np.mean(separation_arcsec > tolerance_arcsec) <= 0.1)


def _combine_sexagesimal_columns(loaded: LoadedTable, parts: list[str]) -> CoordinateColumns:
    """Add columns in degrees from hours, minutes, seconds, sign, degrees, arcminutes and arcseconds."""
    table, pair = loaded.table, CoordinateColumns("RA_deg_joined", "DE_deg_joined")
    try:
        hours, minutes, seconds, degrees, arcmin, arcsec = (
            np.ma.filled(table[part].value.astype(float), np.nan) for part in parts[:3] + parts[4:]
        )
    except ValueError:
        raise SkysiftError(f"the columns {format_name_list(parts)} do not all hold numbers") from None
    signs = np.where(np.isin(np.strings.strip(np.asarray(table[parts[3]]).astype(str)), list("-−–")), -1, 1)
    table[pair.ra] = 15 * (hours + minutes / 60 + seconds / 3600)
    table[pair.dec] = signs * (degrees + arcmin / 60 + arcsec / 3600)
    loaded.metadata[pair.ra] = replace(loaded.get_metadata(parts[0]), unit="", ucd="")
    return pair


def _read_pair(loaded: LoadedTable, pair: CoordinateColumns, frame: Frame, row_count: int) -> Positions:
    longitude, latitude = (
        to_degrees(
            loaded.table[name][:row_count],
            loaded.get_metadata(name).unit or columns.parse_unit_from_name(name),
            is_ra=is_ra,
            format_location=partial(loaded.format_cell_location, name),
        )
        for name, is_ra in ((pair.ra, is_equatorial(frame)), (pair.dec, False))
    )
    is_missing = np.isnan(longitude) | np.isnan(latitude)
    is_missing |= np.isin(longitude, _RA_SENTINELS) | np.isin(latitude, _DEC_SENTINELS)
    longitude[is_missing] = latitude[is_missing] = np.nan
    for name, values, limit in ((pair.dec, latitude, 90), (pair.ra, longitude, 360)):
        if (is_out_of_range := np.abs(values) > limit).any():
            index = int(is_out_of_range.argmax())
            location = loaded.format_cell_location(name, index)
            raise SkysiftError(f"{location} is {values[index]:g}°, which is beyond {limit}°")
    ra, dec = (longitude % 360, latitude) if frame == ICRS else frame.to_icrs(longitude, latitude)
    return Positions(ra, dec, pair, frame)
