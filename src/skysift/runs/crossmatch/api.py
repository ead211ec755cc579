"""`skysift.match`."""

import logging
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Column, Table

from skysift.errors import SkysiftError
from skysift.io.catalogues.reader import Catalogue, read_catalogue
from skysift.io.errors import prefix_errors_with_path
from skysift.io.limits import check_limit
from skysift.measures.resampling import Records
from skysift.runs.candidates import rename_input_columns
from skysift.runs.crossmatch.matching import find_matches
from skysift.runs.crossmatch.storage import (
    CATALOGUE_KEY,
    MATCH_COLUMNS,
    get_match_path,
    is_valid_name,
    write_matches,
)
from skysift.runs.fits_table import escape_header_text, read_fits_table
from skysift.runs.folder import Run, open_run
from skysift.search.names import get_file_stem

logger = logging.getLogger("skysift")

#: A FITS table holds at most 999 columns, and an export has the run's and every catalogue's.
MAX_CATALOGUE_COLUMNS = 900


class MatchResult(NamedTuple):
    """The stored matches, their name, the catalogue, and messages for the user."""

    table: Table
    name: str
    catalogue: Catalogue
    warnings: list[str]


def match(
    run: Run | str | os.PathLike[str], catalog: Any, *, name: str | None = None, **options: Any
) -> Table:
    """Find a catalogue's rows inside each object of a run, or between its lobes, and store them in the run.

    Parameters
    ----------
    run
        A run, or its directory.
    catalog : path, Table, DataFrame or SkyCoord
        Anything that `score` reads as a catalogue.
    name
        Up to 24 letters, digits and underscores; by default from the file's name. Matches that are stored
        under this name are replaced.

    Other Parameters
    ----------------
    ra_column, dec_column, name_column, catalog_frame : str, optional
        As for `score`.

    Returns
    -------
    astropy.table.Table
        A row for each match, in order of the candidates and then best first: ``candidate``,
        ``candidate_rank``, ``match_rank``, the match's ``name``, ``ra`` and ``dec``, its ``separation`` and
        ``chance`` of coincidence, and the catalogue's own columns.

    Raises
    ------
    SkysiftError
        If the run, the catalogue or the name is unusable.
    """
    result = match_catalogue(run if isinstance(run, Run) else open_run(run), catalog, name=name, **options)
    for warning in result.warnings:
        logger.warning("%s", warning)
    return result.table


def match_catalogue(run: Run, catalog: Any, *, name: str | None = None, **options: Any) -> MatchResult:
    """As `match`, but return the warnings instead of logging them."""
    if name is not None and not is_valid_name(name.lower()):
        raise SkysiftError(
            f"`name` must be a letter and up to 23 letters, digits or underscores, "
            f"and valid as a file name, not {name!r}"
        )
    if len(run.table) and np.isnan(run.table["ra"]).all():
        raise SkysiftError(
            f"{run.path}: its images have no sky coordinates, so its objects cannot be matched"
        )
    catalogue = read_catalogue(catalog, **options)
    with prefix_errors_with_path(catalogue.file):
        check_limit(len(catalogue.table.columns), MAX_CATALOGUE_COLUMNS, "columns", "remove some")
    name = name.lower() if name else _make_default_name(run, catalogue)
    if Path(catalogue.file).resolve() == get_match_path(run, name).resolve():
        raise SkysiftError(f"{catalogue.file}: would be replaced by its own matches; give another `name`")
    records, unavailable_files = find_matches(run, catalogue.ra, catalogue.dec)
    table = _build_match_table(run, catalogue, records)
    write_matches(run, name, table)
    warnings = [f"{Path(catalogue.file).name}: {note}" for note in catalogue.notes]
    if unavailable_files:
        warnings.append(
            f"Missing or changed images: {len(unavailable_files):,}, such as {unavailable_files[0]}. "
            "Their objects were matched in circles."
        )
    if not len(table):
        warnings.append(
            f"No row of {catalogue.file} is in any object. Positions came from "
            f"{catalogue.ra_column} and {catalogue.dec_column}, in {catalogue.frame}."
        )
    return MatchResult(table, name, catalogue, warnings)


def _make_default_name(run: Run, catalogue: Catalogue) -> str:
    """Derive a name from the file's. It must not be that of another catalogue's matches."""
    stem = re.sub(r"[^a-z0-9]+", "_", get_file_stem(catalogue.file).lower()).strip("_")
    name = (stem if is_valid_name(stem[:24]) else f"cat_{stem}")[:24].rstrip("_")
    path = get_match_path(run, name)
    earlier = read_fits_table(path, {}).meta.get(CATALOGUE_KEY, "") if path.exists() else None
    # A table in memory has no path, so nothing shows that it is the earlier catalogue.
    if earlier is not None and (
        earlier != escape_header_text(catalogue.file) or not Path(catalogue.file).is_absolute()
    ):
        raise SkysiftError(
            f'{path}: holds the matches of {earlier}; give another `name`, or `name="{name}"` to replace them'
        )
    return name


def _build_match_table(run: Run, catalogue: Catalogue, records: Records) -> Table:
    candidates, rows = records["candidate_index"], records["catalogue_index"]
    names = np.array([f"row {row + 1}" for row in rows.tolist()], str)
    if catalogue.names is not None:
        names = np.where(catalogue.names[rows] == "", names, catalogue.names[rows])
    values = {
        "candidate": run.table["name"].value[candidates],
        "candidate_rank": candidates + 1,
        "match_rank": np.arange(1, len(records) + 1) - np.searchsorted(candidates, candidates),
        "name": names,
        "ra": catalogue.ra[rows],
        "dec": catalogue.dec[rows],
        "separation": records["separation_arcsec"],
        "chance": records["chance"],
    }
    table = Table(catalogue.table[rows], copy=False)
    # The columns that gave the name and the position would only repeat them.
    used_columns = {catalogue.ra_column, catalogue.dec_column, catalogue.name_column}
    table.remove_columns([name for name in table.colnames if name in used_columns])
    rename_input_columns(table, {*MATCH_COLUMNS, "count"})
    columns = [
        Column(
            values[name],
            name,
            spec.dtype,
            unit=spec.unit,
            description=spec.description,
            meta={"ucd": spec.ucd},
        )
        for name, spec in MATCH_COLUMNS.items()
    ]
    return Table([*columns, *table.itercols()], meta={CATALOGUE_KEY: catalogue.file}, copy=False)
