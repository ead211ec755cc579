"""What a search misses, measured by injecting simulated sources into its own mosaics."""

from skysift.study.completeness.grid import Design
from skysift.study.completeness.trials import plant_and_search

__all__ = ["Design", "plant_and_search"]
