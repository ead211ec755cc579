"""The columns that matches add to an export."""

import numpy as np
from astropy.table import Column, MaskedColumn, Table

from skysift.runs.crossmatch.storage import RunMatches
from skysift.search.names import deduplicate_names

_CANDIDATE_COLUMNS = ("candidate", "candidate_rank", "match_rank")


def add_match_columns(table: Table, matches: RunMatches) -> None:
    """Append, for each catalogue, ``NAME_count`` and the best match's columns prefixed with ``NAME_``."""
    rows, names, columns = table["rank"].value - 1, [], []
    for name, catalogue in matches.catalogues.items():
        counts = catalogue.counts[rows]
        names.append(f"{name}_count")
        columns.append(Column(counts, description="Number of matches", meta={"ucd": "meta.number"}))
        for column in catalogue.table.itercols():
            if column.name not in _CANDIDATE_COLUMNS:
                names.append(f"{name}_{column.name}")
                columns.append(_take_rows(column, catalogue.best_indices[rows], counts > 0))
    unique_names = deduplicate_names([*table.colnames, *names])[len(table.colnames) :]
    for name, column in zip(unique_names, columns, strict=True):
        table.add_column(column, name=name, copy=False)


def _take_rows(column: Column, indices: np.ndarray, is_present: np.ndarray) -> Column:
    """Return ``column[indices]``. An absent value is empty text, NaN, or else masked."""
    values = np.ma.masked_all((len(indices), *column.shape[1:]), column.dtype)
    values.data[...] = np.zeros((), column.dtype)
    values[is_present] = column.data[indices[is_present]]
    attributes = {"unit": column.unit, "description": column.description, "meta": column.meta}
    if column.dtype.kind in "Uf":
        return Column(values.filled("" if column.dtype.kind == "U" else np.nan), **attributes)
    return MaskedColumn(values, **attributes)
