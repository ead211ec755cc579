"""What a search made of each injected source."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.measures.resampling import Records
from skysift.search.pipeline import SearchResult
from skysift.simulate.recovery import match_injected_sources
from skysift.study.completeness.injection import InjectedSource

# A candidate is attributed to an injected source only if it has this many times the earlier score there.
_MIN_GAIN = 1.25
# Another candidate has absorbed a source if the source adds this fraction of its flux to that outline.
_MIN_JOINED_FRACTION = 0.25


class Outcome(StrEnum):
    """The values of the column ``outcome``."""

    RECOVERED = "recovered"
    BELOW_CUT = "below cut"
    JOINED = "joined"
    UNDETECTED = "undetected"


class SourceMatches(NamedTuple):
    """Each source's own row in the later search, or -1, and whether a neighbour's outline absorbed it."""

    rows: NDArray[np.intp]
    is_joined: NDArray[np.bool_]


def match_sources(
    injected: Table, sources: list[InjectedSource], before: SearchResult, after: SearchResult, beam_pix: float
) -> SourceMatches:
    """Compare the searches of a mosaic ``before`` and ``after`` the injection."""
    old_scores, _ = match_injected_sources(injected, before.table, beam_pix)
    new_scores, rows = match_injected_sources(injected, after.table, beam_pix)
    rows[new_scores < _MIN_GAIN * old_scores] = -1
    is_joined = [
        row < 0
        and _compute_outlined_fraction(source, after.objects.outlines)
        >= _compute_outlined_fraction(source, before.objects.outlines) + _MIN_JOINED_FRACTION
        for row, source in zip(rows, sources, strict=True)
    ]
    return SourceMatches(rows, np.array(is_joined, bool))


def _compute_outlined_fraction(source: InjectedSource, outlines: Records) -> float:
    """Return the greatest fraction of a source's flux that one object's outline holds."""
    side = len(source.stamp)
    left, top = source.x - side // 2, source.y - side // 2
    runs = outlines[(outlines["y"] >= top) & (outlines["y"] < top + side)]
    cumulative = np.pad(source.stamp.cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    starts, stops = (np.clip(x - left, 0, side) for x in (runs["x_min"], runs["x_max"] + 1))
    fluxes = cumulative[runs["y"] - top, stops] - cumulative[runs["y"] - top, starts]
    return float(np.bincount(runs["object_id"], fluxes).max(initial=0) / cumulative[:, -1].sum())
