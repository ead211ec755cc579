"""The merged catalogue: one row for each object of a run."""

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray

from skysift.array_types import Indices
from skysift.coordinates.spherical import from_vectors, to_unit_vectors
from skysift.objects.outlines import get_object_tables
from skysift.photometry.components import Membership
from skysift.runs.candidates import rename_input_columns
from skysift.runs.exports.tables import make_text_array
from skysift.runs.folder import Run
from skysift.search.records.objects import ObjectTables


def select_object_rows(run: Run, rows: Indices) -> Indices:
    """Return the first of ``rows`` on each object. Raises SkysiftError for a run of format version 1."""
    get_object_tables(run.table)
    return run.row_groups.deduplicate(rows[run.table["object_id"].value[rows] > 0])


def add_object_columns(run: Run, table: Table, rows: Indices) -> Table:
    """Add the member rows and the centre of each object to ``table``, which holds the run's ``rows``."""
    members, names = [run.row_groups.get_members(row) for row in rows.tolist()], run.table["name"].value
    ra, dec = _compute_centres(get_object_tables(run.table))[:, table["object_id"].value]
    columns = [
        Column(list(map(len, members)), "row_count", int, description="Number of rows on the object"),
        Column(
            make_text_array(["; ".join(names[indices].tolist()) for indices in members]),
            "row_names",
            description="Names of the rows on the object",
        ),
        Column(ra, "object_ra", unit="deg", description="Right ascension of the object's centre (ICRS)"),
        Column(dec, "object_dec", unit="deg", description="Declination of the object's centre (ICRS)"),
    ]
    rename_input_columns(table, {column.name for column in columns})
    table.add_columns(columns, copy=False)
    return table


def _compute_centres(objects: ObjectTables) -> NDArray[np.float64]:
    """Return RA and Dec by ``object_id``: the mean of the components, weighted by flux, or else by peak."""
    members = objects.components[objects.components["membership"] != Membership.UNRELATED]
    weights = np.fmax(np.where(np.isnan(members["flux"]), members["peak"], members["flux"]), 1e-300)
    sums = np.zeros((objects.count + 1, 3))
    np.add.at(sums, members["object_id"], weights[:, None] * to_unit_vectors(members["ra"], members["dec"]))
    return np.where(sums.any(axis=1), from_vectors(sums), np.nan)
