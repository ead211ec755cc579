"""Matches rows of a text file, such as labels.csv, to a run's candidates.

The rows may come from an earlier search, with other names and slightly different positions, and may
have been saved by a spreadsheet, which rounds numbers and converts the name 007 to 7.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
from astropy.table import Row, Table
from numpy.typing import NDArray
lazy from scipy.spatial import KDTree

from skysift.coordinates.spherical import compute_separation_deg, match_nearest
from skysift.search.provenance import CandidateTable

#: The columns that identify an object, and their format specifications.
MATCH_KEY_FORMATS = {
    "name": "",
    "ra": ".7f",
    "dec": ".7f",
    "size_arcsec": ".4g",
    "file": "",
    "x": ".2f",
    "y": ".2f",
    "size": ".1f",
}
# In arcseconds or pixels: the match radius of an object with no known size.
_DEFAULT_MATCH_RADIUS = 1.0
# The width of an unresolved object in an image whose beam is unknown.
_DEFAULT_BEAM_PIX = 3.0


class Matches(NamedTuple):
    """For each set of keys: the table's row index, or -1, and a cost that is lower for a better match."""

    row: NDArray[np.intp]
    cost: NDArray[np.float64]


def format_match_keys(candidate: Row) -> dict[str, str]:
    """Return the cells by which `match_candidates` identifies ``candidate``."""
    cells = {name: format(candidate[name], format_spec) for name, format_spec in MATCH_KEY_FORMATS.items()}
    return {name: "" if cell == "nan" and MATCH_KEY_FORMATS[name] else cell for name, cell in cells.items()}


def match_candidates(key_rows: Sequence[Mapping[str, str]], table: Table) -> Matches:
    """Match by name if the position agrees, else by sky position, else by file and pixel."""
    matches = Matches(np.full(len(key_rows), -1), np.full(len(key_rows), np.inf))
    if not len(key_rows) or not len(table):
        return matches
    old = _parse_match_keys(key_rows, set(table["file"].tolist()))
    for order, matcher in enumerate((_match_by_name, _match_by_sky_position, _match_by_pixel)):
        unmatched = np.flatnonzero(matches.row < 0)
        if len(unmatched):
            index, distance = matcher(old[unmatched], table)
            is_match = distance <= 1
            matches.row[unmatched[is_match]] = index[is_match]
            matches.cost[unmatched[is_match]] = 2 * order + distance[is_match]
    return matches


# Each matcher returns a row index for each old object, and its distance in units of the match radius.


def _match_by_name(old: Table, table: Table) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    rows = {name: row for row, name in enumerate(table["name"].tolist())}
    index = np.array([rows.get(name, -1) for name in old["name"].tolist()])
    # A name alone is not enough: source 12 of one catalogue is not source 12 of the next.
    distance = _compute_normalised_separation(old, table[index])
    files = zip(old["file"].tolist(), table["file"][index].tolist(), strict=True)
    same_file = [old_file in ("", file, PurePath(file).name) for old_file, file in files]
    distance = np.where(np.isnan(distance), np.where(same_file, 0, np.inf), distance)
    return index, np.where(index < 0, np.inf, distance)


def _match_by_sky_position(old: Table, table: Table) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    index, _ = match_nearest(old["ra"].value, old["dec"].value, table["ra"].value, table["dec"].value)
    new = table[index]
    precise = old["rounding_arcsec"] < _compute_match_radius(old, new, "size_arcsec") / 2
    return index, np.where(precise & (index >= 0), _compute_normalised_separation(old, new), np.inf)


def _match_by_pixel(old: Table, table: Table) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    # Files lie far apart on a third axis, so that one search serves them all.
    _, file_indices = np.unique(np.r_[old["file"], table["file"]], return_inverse=True)
    points = np.column_stack(
        [np.r_[old[axis].value, table[axis].value] for axis in "xy"] + [file_indices * 1e9]
    )
    old_points, new_points = points[: len(old)], points[len(old) :]
    pixels, index = KDTree(np.nan_to_num(new_points, nan=1e8)).query(np.nan_to_num(old_points, nan=-1e8))
    new = table[index]
    # The file's name may since have been given to an image of another sky.
    return index, np.where(
        _compute_normalised_separation(old, new) > 1,
        np.inf,
        pixels / _compute_match_radius(old, new, "size"),
    )


def _compute_normalised_separation(old: Table, new: Table) -> NDArray[np.float64]:
    arcsec = 3600 * compute_separation_deg(
        old["ra"].value, old["dec"].value, new["ra"].value, new["dec"].value
    )
    return arcsec / (_compute_match_radius(old, new, "size_arcsec") + old["rounding_arcsec"].value)


def _get_beam_widths(table: Table, *, in_arcsec: bool) -> NDArray[np.float64]:
    """Return the beam of each row's image. It is 0 for a version 1 run, whose sizes include the beam."""
    provenance = table.provenance if isinstance(table, CandidateTable) else None
    images = provenance.images if provenance and provenance.objects else {}
    widths = np.zeros(len(table))
    for index, image in enumerate(map(images.get, table["file"].tolist())):
        if image is not None:
            beam_pix = image.beam_pix[0] if image.beam_pix else _DEFAULT_BEAM_PIX
            widths[index] = beam_pix * ((image.pixel_arcsec or 0) if in_arcsec else 1)
    return widths


def _compute_match_radius(old: Table, new: Table, column: str) -> NDArray[np.float64]:
    """Return the geometric mean of the radii, so that a large object does not match a point inside it.

    A size is corrected for the beam, so it is 0 for a point, whose position is still uncertain.
    """
    beam = _get_beam_widths(new, in_arcsec=column == "size_arcsec")
    old_size, new_size = np.maximum(np.asarray(old[column]), beam), np.fmax(np.asarray(new[column]), beam)
    radius = (
        np.sqrt(np.where(old_size > 0, old_size, new_size) * np.where(new_size > 0, new_size, old_size)) / 2
    )
    return np.where(radius > 0, radius, _DEFAULT_MATCH_RADIUS)


def _parse_match_keys(key_rows: Sequence[Mapping[str, str]], files: set[str]) -> Table:
    cells = {name: [row.get(name, "") for row in key_rows] for name in MATCH_KEY_FORMATS}
    old = Table(
        {
            name: list(map(_parse_float, cells[name]))
            for name, format_spec in MATCH_KEY_FORMATS.items()
            if format_spec
        }
    )
    old["ra"][~((np.abs(old["ra"]) <= 360) & (np.abs(old["dec"]) <= 90))] = np.nan
    old["rounding_arcsec"] = 3600 * np.hypot(
        _compute_rounding_error(cells["ra"]), _compute_rounding_error(cells["dec"])
    )
    old["name"] = cells["name"]
    moved = _find_moved_files(set(cells["file"]) - files - {""}, files)
    old["file"] = [moved.get(file, file) for file in cells["file"]]
    return old


def _find_moved_files(missing_files: set[str], files: set[str]) -> dict[str, str]:
    """Map each path that no longer exists to the run's only file of the same name."""
    files_by_name: dict[str, list[str]] = {}
    for file in files if missing_files else ():
        files_by_name.setdefault(PurePath(file).name, []).append(file)
    found = {file: files_by_name.get(PurePath(file).name, []) for file in missing_files}
    return {file: new[0] for file, new in found.items() if len(new) == 1 and not _path_exists(Path(file))}


def _path_exists(path: Path) -> bool:
    return path.is_absolute() and os.path.lexists(path)


def _parse_float(cell: str) -> float:
    try:
        number = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan
    return number if abs(number) < 1e8 else np.nan


def _compute_rounding_error(cells: list[str]) -> NDArray[np.float64]:
    """Return half a unit in the last decimal place that was written."""
    parts = (cell.replace(",", ".").lower().partition("e") for cell in cells)
    powers = [_parse_float(exponent or "0") - len(digits.partition(".")[2]) for digits, _, exponent in parts]
    return 0.5 * 10 ** np.clip(powers, -20, 0)
