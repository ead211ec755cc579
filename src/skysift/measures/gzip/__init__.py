"""Apparent complexity: the gzip size of a smoothed image (Segal et al. 2019, PASP 131, 108007)."""

from skysift.measures.gzip.api import apparent_complexity
from skysift.measures.gzip.frames import MAX_WINDOW
from skysift.measures.gzip.measure import GzipMeasure

__all__ = ["MAX_WINDOW", "GzipMeasure", "apparent_complexity"]
