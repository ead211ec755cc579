"""Measures of complexity: arrays in, numbers out."""

from collections.abc import Callable
from typing import Any

lazy from skysift.measures.base import Measure
lazy from skysift.measures.gzip import GzipMeasure
lazy from skysift.measures.structure import StructureMeasure

#: Maps each measure's name to a function that returns its class, which is imported on the first call.
MEASURES: dict[str, Callable[[], type[Measure]]] = {
    "structure": lambda: StructureMeasure,
    "gzip": lambda: GzipMeasure,
}
DEFAULT_MEASURE = "structure"


def make_measure(name: str, **settings: Any) -> Measure:
    """Return the measure called ``name`` with the given settings."""
    if name not in MEASURES:
        raise ValueError(f"unknown measure {name!r}: choose {' or '.join(MEASURES)}")
    return MEASURES[name]()(**settings)
