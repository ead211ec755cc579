"""The components of a table's objects, as a table."""

import numpy as np
from astropy.table import Column, Row, Table

from skysift.objects.grouping import group_rows
from skysift.objects.outlines import get_object_tables
from skysift.photometry.components import Membership

#: The columns that share their name and unit with one of the candidate table.
_MEASURED_COLUMNS = ("x", "y", "ra", "dec", "peak", "flux")


def get_components(rows: Row | Table) -> Table:
    """Return the peaks and islands of each row's object, and the unrelated points inside its outline.

    Parameters
    ----------
    rows
        A table from `skysift.scan` or `skysift.score`, ``open_run(...).table``, or a slice or row of one.

    Returns
    -------
    astropy.table.Table
        One row for each component, in order of ``object_id``: ``object_id``, the ``name`` of the object's
        first row, ``x``, ``y``, ``ra``, ``dec``, ``peak``, ``flux`` and ``is_member``. The last is false for
        an unrelated point, whose flux is not part of the object's.
    """
    table = rows.table[rows.index : rows.index + 1 or None] if isinstance(rows, Row) else rows
    components = get_object_tables(table).components
    first_rows = np.flatnonzero(group_rows(table).is_first)
    names = dict(
        zip(table["object_id"][first_rows].tolist(), table["name"][first_rows].tolist(), strict=True)
    )
    components = components[np.isin(components["object_id"], list(names))]
    ids = components["object_id"]
    return Table(
        [
            Column(ids, "object_id"),
            Column(np.array([names[object_id] for object_id in ids.tolist()], str), "name"),
            *(
                Column(components[name], name, unit=table[name].unit if name in table.colnames else None)
                for name in _MEASURED_COLUMNS
            ),
            Column(components["membership"] != Membership.UNRELATED, "is_member"),
        ]
    )
