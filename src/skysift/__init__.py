"""Rank the sources in radio images by complexity, with no labels and no GPU."""

# These imports are lazy so that the command line starts without NumPy or Astropy.
lazy from skysift.errors import SkysiftError
lazy from skysift.estimators import ComplexityClassifier, ComplexityTransformer
lazy from skysift.measures.gzip import apparent_complexity
lazy from skysift.objects.components import get_components
lazy from skysift.objects.features import get_features
lazy from skysift.objects.outlines import get_outline
lazy from skysift.runs.crossmatch.api import match
lazy from skysift.search.api import scan, score
lazy from skysift.study.api import run_study
lazy from skysift.visualization.plot import plot

__version__ = "0.1.0"

__all__ = [
    "ComplexityClassifier",
    "ComplexityTransformer",
    "SkysiftError",
    "apparent_complexity",
    "get_components",
    "get_features",
    "get_outline",
    "match",
    "plot",
    "run_study",
    "scan",
    "score",
]
