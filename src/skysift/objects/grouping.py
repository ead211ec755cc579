"""The rows of a catalogue that share an object."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.array_types import Indices


@dataclass(frozen=True, eq=False)
class RowGroups:
    """A table's rows, grouped by object. ``first_rows[i]`` is the index of the first row in row i's group."""

    first_rows: Indices

    @cached_property
    def is_first(self) -> NDArray[np.bool_]:
        """True for the one row that represents each group."""
        return self.first_rows == np.arange(len(self.first_rows))

    @cached_property
    def _sorted(self) -> tuple[Indices, Indices]:
        order = self.first_rows.argsort(kind="stable")
        return order, self.first_rows[order]

    def get_members(self, index: int) -> Indices:
        """Return the indices of the rows in the group of row ``index``, in order."""
        order, keys = self._sorted
        start, stop = keys.searchsorted([self.first_rows[index], self.first_rows[index] + 1])
        return order[start:stop]

    def deduplicate(self, indices: Indices) -> Indices:
        """Return the first of ``indices`` in each group, in their order."""
        return indices[np.sort(np.unique(self.first_rows[indices], return_index=True)[1])]


def group_rows(table: Table) -> RowGroups:
    """Group rows by ``object_id``. A row with no object, or from a version 1 run, is a group of one."""
    indices = np.arange(len(table))
    if "object_id" not in table.colnames:
        return RowGroups(indices)
    ids = np.asarray(table["object_id"])
    _, first_rows, inverse = np.unique(ids, return_index=True, return_inverse=True)
    return RowGroups(np.where(ids > 0, first_rows[inverse], indices))
