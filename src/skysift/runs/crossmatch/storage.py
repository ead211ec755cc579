"""``matches/NAME.fits``: a run's matches with each catalogue, tied to the search that they were made for."""

import hashlib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.errors import SkysiftError
from skysift.runs.fits_table import read_fits_table, write_fits_table
from skysift.runs.folder import MATCH_DIRECTORY, Run
from skysift.search.names import to_portable_stem
from skysift.search.records.schema import ColumnSpec

_SEARCH_KEY, CATALOGUE_KEY = "SEARCHID", "CATALOG"
_SPECS = (
    ColumnSpec("candidate", "U", None, "meta.id.parent", "The candidate's name in the run"),
    ColumnSpec("candidate_rank", "i8", None, "stat.rank", "The candidate's rank in the run"),
    ColumnSpec("match_rank", "i8", None, "stat.rank", "Rank among the candidate's matches, from 1"),
    ColumnSpec("name", "U", None, "meta.id.cross", "The match's name, or else its row in the catalogue"),
    ColumnSpec("ra", "f8", "deg", "pos.eq.ra", "The match's right ascension (ICRS)"),
    ColumnSpec("dec", "f8", "deg", "pos.eq.dec", "The match's declination (ICRS)"),
    ColumnSpec("separation", "f8", "arcsec", "pos.angDistance", "Angle from the candidate to the match"),
    ColumnSpec("chance", "f8", None, "stat.probability", "Chance of as good a match with an unrelated row"),
)
#: The columns of a table of matches. The catalogue's own follow them.
MATCH_COLUMNS = {spec.name: spec for spec in _SPECS}


@dataclass(frozen=True)
class CatalogueMatches:
    """One catalogue's matches with the ``candidate_count`` candidates of a run."""

    table: Table
    candidate_count: int

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """The number of matches of each candidate."""
        return np.bincount(self.table["candidate_rank"].value - 1, minlength=self.candidate_count)

    @cached_property
    def best_indices(self) -> NDArray[np.intp]:
        """The index in ``table`` of each candidate's best match, if it has one. Its others follow."""
        return self.counts.cumsum() - self.counts


@dataclass(frozen=True)
class RunMatches:
    """A run's matches by the catalogue's name, and the names of those made for an earlier search."""

    catalogues: dict[str, CatalogueMatches]
    stale_names: list[str]

    def compute_matched_mask(self, names: Collection[str] = ()) -> NDArray[np.bool_]:
        """Return whether each candidate has a match in any of these catalogues, by default in any at all."""
        names = [name.lower() for name in names] or [*self.catalogues, *self.stale_names]
        if not names:
            raise SkysiftError("the run has no matches: add a catalogue's with `skysift match RUN CATALOG`")
        for name in names:
            if name in self.stale_names:
                raise SkysiftError(_describe_stale_matches(name))
            if name not in self.catalogues:
                raise SkysiftError(
                    f"the run has no matches called {name!r}; it has: {', '.join(self.catalogues) or 'none'}"
                )
        return np.any([self.catalogues[name].counts > 0 for name in names], axis=0)

    def format_warnings(self) -> Iterator[str]:
        """Yield a line for each catalogue whose matches are stale."""
        return (f"Not used: {_describe_stale_matches(name)}." for name in self.stale_names)


def _describe_stale_matches(name: str) -> str:
    path = f"{MATCH_DIRECTORY}/{name}.fits"
    return f"{path} was made for an earlier search; repeat `skysift match` with --name {name}"


def compute_search_id(run: Run) -> str:
    """Return a digest of all that matching depends on, which only an identical search reproduces."""
    digest = hashlib.sha256("\n".join(run.table["name"].tolist()).encode(errors="backslashreplace"))
    for name in ("ra", "dec", "size_arcsec", "complexity"):
        digest.update(np.nan_to_num(run.table[name].value.astype("<f8")).tobytes())
    return digest.hexdigest()[:32]


def is_valid_name(name: str) -> bool:
    """Return whether ``name`` can be a file's name and a prefix of columns, on any system."""
    return bool(re.fullmatch(r"[a-z][a-z0-9_]{0,23}", name)) and to_portable_stem(name) == name


def get_match_path(run: Run, name: str) -> Path:
    return run.path / MATCH_DIRECTORY / f"{name}.fits"


def list_match_paths(run: Run) -> list[Path]:
    return sorted(path for path in (run.path / MATCH_DIRECTORY).glob("*.fits") if is_valid_name(path.stem))


def write_matches(run: Run, name: str, table: Table) -> None:
    """Store a table of matches, replacing any of this name."""
    table.meta[_SEARCH_KEY] = compute_search_id(run)
    (run.path / MATCH_DIRECTORY).mkdir(exist_ok=True)
    write_fits_table(table, get_match_path(run, name), "MATCHES")


def read_matches(run: Run) -> RunMatches:
    """Read the matches that are stored in a run.

    Returns
    -------
    RunMatches
        ``catalogues[name].table`` is the table that `skysift.match` returned. ``stale_names`` lists the
        catalogues that were matched before the latest search, whose matches are never used.
    """
    matches, paths = RunMatches({}, []), list_match_paths(run)
    search_id = compute_search_id(run) if paths else ""
    for path in paths:
        table = read_fits_table(path, MATCH_COLUMNS)
        if table.meta.get(_SEARCH_KEY) != search_id:
            matches.stale_names.append(path.stem)
            continue
        steps = np.diff(table["candidate_rank"].value, prepend=1, append=len(run.table))
        if len(table) and (steps < 0).any():
            raise SkysiftError(
                f"{path}: candidate_rank is not in order, or not that of this run's candidates"
            )
        matches.catalogues[path.stem] = CatalogueMatches(table, len(run.table))
    return matches
