"""The cells of the page's population map, and the objects in an area of it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from skysift.array_types import Floats, Indices
from skysift.ranking.layout import Bounds, bin_layout
from skysift.review.session import BadRequestError, ReviewSession
from skysift.runs.label_entry import LABELS

ROW_COUNT = 6
#: The page requests as many columns as its width allows, within these limits.
MIN_COLUMN_COUNT, MAX_COLUMN_COUNT = 4, 18


class MapCell(NamedTuple):
    """An occupied cell, the row that represents it, and the mean quantile of its objects' scores."""

    number: int
    object_count: int
    row: int
    quantile: float


def compute_map_cells(session: ReviewSession, query: Mapping[str, str], column_count: int) -> list[MapCell]:
    """Bin the objects in the query's ``extent``. Each cell shows its best by the query's ``colour``."""
    rows, scores = _get_mapped_rows(session), _get_scores(session, query)
    quantiles = np.sort(scores[rows]).searchsorted(scores[rows]) / max(len(rows) - 1, 1)
    priorities = np.zeros(len(scores))
    if query.get("colour") == "label":
        for row, entry in session.get_entries(query.get("author", "")).items():
            priorities[row] = 2 * (entry.label in LABELS) + 2 * (entry.label == "interesting")
    bounds = _parse_bounds(query.get("extent", ""))
    shape = ROW_COUNT, column_count
    cells = bin_layout(session.population.layout[rows], priorities[rows] + quantiles, bounds, shape)
    columns = cells.numbers, cells.counts, rows[cells.representatives], cells.mean_priorities
    return list(map(MapCell, *(column.tolist() for column in columns), strict=True))


def select_area_rows(session: ReviewSession, query: Mapping[str, str]) -> Indices:
    """Return the rows in the query's ``area``, or else in its ``extent``, best first by its ``colour``."""
    rows, bounds = _get_mapped_rows(session), _parse_bounds(query.get("area") or query.get("extent", ""))
    rows = rows[bounds.contains_positions(session.population.layout[rows])]
    return rows[np.argsort(-_get_scores(session, query)[rows], kind="stable")]


def _get_mapped_rows(session: ReviewSession) -> Indices:
    return np.flatnonzero(session.get_card_mask() & np.isfinite(session.population.layout[:, 0]))


def _get_scores(session: ReviewSession, query: Mapping[str, str]) -> Floats:
    novelty = session.population.novelty
    use_complexity = query.get("colour") == "complexity" or np.isnan(novelty).all()
    return session.table["complexity"].value if use_complexity else novelty


def _parse_bounds(text: str) -> Bounds:
    try:
        left, top, right, bottom = map(float, text.split(",")) if text else Bounds()
    except ValueError:
        left = top = right = bottom = np.nan
    # The page's rounding may exceed 1 slightly.
    if not (0 <= left < right < 1.001 and 0 <= top < bottom < 1.001):
        raise BadRequestError(f"an area must be left,top,right,bottom between 0 and 1, not {text[:80]!r}")
    return Bounds(left, top, right, bottom)
