"""The shape features of a table's objects, as a table."""

import numpy as np
from astropy.table import Column, Table

from skysift.objects.outlines import get_object_tables
from skysift.photometry.shape import SHAPE_FEATURES
from skysift.ranking.features import FREQUENCY_COUNT, compute_cosine_coefficients


def get_features(table: Table) -> Table:
    """Return the shape features that novelty, look-alikes and relevance use.

    Parameters
    ----------
    table
        A table from `skysift.scan` or `skysift.score`, ``open_run(...).table``, or a slice of one.

    Returns
    -------
    astropy.table.Table
        One row for each row of ``table`` that has an object, in the same order: ``name``, ``object_id``,
        ``novelty``, the scalar features, and the template's cosine coefficients as ``cosine_Y_X``.
    """
    objects = get_object_tables(table)
    rows = np.flatnonzero(table["object_id"])
    shapes = objects.shapes[table["object_id"].value[rows] - 1]
    coefficients = compute_cosine_coefficients(shapes["template"]).T
    return Table(
        [table[name][rows] for name in ("name", "object_id", "novelty")]
        + [
            Column(shapes[name], name, description=description)
            for name, description in SHAPE_FEATURES.items()
        ]
        + [
            Column(values, f"cosine_{y}_{x}", description="Cosine coefficient of the template")
            for values, (y, x) in zip(coefficients, np.ndindex(FREQUENCY_COUNT, FREQUENCY_COUNT), strict=True)
        ]
    )
