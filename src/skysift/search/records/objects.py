"""What a search keeps of its objects besides their rows: the outlines, components and shapes."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skysift.measures.resampling import Records
from skysift.photometry.components import Membership
from skysift.photometry.measurement import ObjectMeasurement
from skysift.photometry.outline import PIXEL_RUN
from skysift.photometry.shape import SHAPE
from skysift.photometry.sky import COMPONENT

#: A `PIXEL_RUN` of an object's outline, in the pixels of the image that its rows name.
OUTLINE_RUN = np.dtype([("object_id", "i8"), *PIXEL_RUN.descr])
OBJECT_SHAPE = np.dtype([("object_id", "i8"), *SHAPE.descr])


@dataclass(frozen=True)
class ObjectTables:
    """Structured arrays with any number of records for each object, each in order of ``object_id``."""

    outlines: Records = field(default_factory=lambda: np.empty(0, OUTLINE_RUN))
    #: `COMPONENT` records: an object's members by decreasing peak, then the unrelated points inside it.
    components: Records = field(default_factory=lambda: np.empty(0, COMPONENT))
    #: One record for each object.
    shapes: Records = field(default_factory=lambda: np.empty(0, OBJECT_SHAPE))

    @classmethod
    def from_measurements(cls, measurements: Sequence[ObjectMeasurement], components: Records) -> Self:
        """Collect the records of objects, which are numbered from 1."""
        return cls(
            _stack_records([measurement.runs for measurement in measurements], OUTLINE_RUN),
            components,
            _stack_records([measurement.shape for measurement in measurements], OBJECT_SHAPE),
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self], id_offsets: Sequence[int]) -> Self:
        """Join ``parts``, adding an offset to the ``object_id`` of each."""
        joined = []
        for arrays in zip(*(part.to_arrays().values() for part in parts), strict=True):
            joined.append(np.concatenate(arrays))
            joined[-1]["object_id"] += np.repeat(id_offsets, [len(array) for array in arrays])
        return cls(*joined)

    @property
    def count(self) -> int:
        """The highest ``object_id``. Every object has an outline."""
        return int(self.outlines["object_id"][-1]) if len(self.outlines) else 0

    def to_arrays(self) -> dict[str, Records]:
        return {table.name: getattr(self, table.name) for table in fields(self)}

    def renumber(self, new_ids: NDArray[np.int64]) -> Self:
        """Replace each ``object_id`` with its element of ``new_ids``.

        An object with none, or 0, is dropped.
        """
        renumbered = []
        for records in self.to_arrays().values():
            ids = np.append(new_ids, 0)[np.minimum(records["object_id"], len(new_ids))]
            kept = np.flatnonzero(ids)
            kept = kept[ids[kept].argsort(kind="stable")]
            renumbered.append(records[kept])
            renumbered[-1]["object_id"] = ids[kept]
        return type(self)(*renumbered)

    def get_outline(self, object_id: int) -> Records:
        """Return the runs of one object's outline."""
        return _select_object(self.outlines, object_id)

    def get_components(self, object_id: int) -> Records:
        """Return one object's components."""
        return _select_object(self.components, object_id)

    def get_members(self, object_id: int) -> Records:
        """Return one object's components, without the unrelated points."""
        components = self.get_components(object_id)
        return components[components["membership"] == Membership.MEMBER]


def gather_ranges(
    starts: NDArray[np.intp], stops: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the integers of several ranges, concatenated, and the index of each one's range.

    >>> [values.tolist() for values in gather_ranges(np.array([5, 0]), np.array([7, 1]))]
    [[5, 6, 0], [0, 0, 1]]
    """
    owners = np.arange(len(starts)).repeat(stops - starts)
    return np.arange(len(owners)) + (stops - (stops - starts).cumsum())[owners], owners


def _select_object(records: Records, object_id: int) -> Records:
    # `bisect` reads the field in place, where `np.searchsorted` would copy it on every call.
    ids = records["object_id"]
    return records[bisect_left(ids, object_id) : bisect_right(ids, object_id)]


def _stack_records(arrays: Sequence[Records], dtype: np.dtype[np.void]) -> Records:
    stacked = np.empty(sum(map(len, arrays)), dtype)
    if arrays:
        stacked["object_id"] = np.repeat(np.arange(1, len(arrays) + 1), [len(array) for array in arrays])
        # Concatenating structured arrays would compare their types field by field, for each object.
        joined = np.frombuffer(b"".join(array.tobytes() for array in arrays), arrays[0].dtype)
        for name in joined.dtype.names or ():
            stacked[name] = joined[name]
    return stacked
