"""Novelty, look-alikes, relevance and the layout, for the rows of a run."""

import threading
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from skysift.array_types import Floats, Indices
from skysift.errors import SkysiftError
from skysift.ranking.explanation import Explanation, explain_novelty
from skysift.ranking.features import Features, embed_shapes, find_nearest_neighbours
from skysift.ranking.layout import compute_layout
from skysift.ranking.novelty import (
    MIN_OBJECT_COUNT,
    assign_row_novelty,
    compute_novelty,
    select_population,
    select_reliable_objects,
)
from skysift.ranking.relevance import compute_prior, order_by_relevance
from skysift.runs.folder import Run
from skysift.runs.population.version_1 import RowShapes, load_or_measure_shapes
lazy from skysift.runs.label_entry import Entry

NO_NOVELTY_REASON = f"novelty needs at least {MIN_OBJECT_COUNT} objects to learn from, some with structure"
TAG_PREFIX = "tag:"


def matches_label(entry: Entry, target: str) -> bool:
    """Return whether ``entry`` has the label ``target``, or the tag if that is ``"tag:NAME"``."""
    if target.startswith(TAG_PREFIX):
        return entry.has_tag(target.removeprefix(TAG_PREFIX))
    return entry.has_label(target)


def classify_examples(entries: Mapping[int, Entry], target: str) -> dict[int, bool]:
    """Return whether each row with a label or a tag matches ``target``."""
    return {row: matches_label(entry, target) for row, entry in entries.items() if entry.label or entry.tags}


def get_unusual_rows(run: Run, count: int) -> list[int]:
    """Return the first rows of up to ``count`` objects, by decreasing stored novelty above 0."""
    if "novelty" not in run.table.colnames:
        return []
    novelty = run.table["novelty"].value
    rows = np.flatnonzero(run.row_groups.is_first & (novelty > 0))
    return rows[np.argsort(-novelty[rows], kind="stable")[:count]].tolist()


class Population:
    """The objects of a run. Arguments and results are row indices. Thread-safe.

    Each array is computed on first use. A result names an object by its first row.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._lock = run, threading.Lock()
        self._row_shapes: RowShapes | None = None

    def get_row_shapes(self) -> RowShapes:
        """Return the objects' shapes. For a run of format version 1, the first call measures them."""
        with self._lock:
            if self._row_shapes is None:
                objects = self._run.objects
                if objects is not None and "novelty" in self._run.table.colnames:
                    self._row_shapes = RowShapes(objects.shapes, self._run.table["object_id"].value - 1)
                else:
                    self._row_shapes = load_or_measure_shapes(self._run)
            return self._row_shapes

    @cached_property
    def novelty(self) -> Floats:
        """The ``novelty`` column, which is computed for a run that lacks it."""
        table = self._run.table
        if "novelty" in table.colnames:
            return table["novelty"].value
        shapes, object_indices = self.get_row_shapes()
        return assign_row_novelty(compute_novelty(shapes), object_indices, table["complexity"].value)

    @cached_property
    def features(self) -> Features:
        """Each object's vector."""
        return embed_shapes(self.get_row_shapes().shapes, self._object_novelty)

    @cached_property
    def layout(self) -> Floats:
        """Each row's position on the map. It is NaN for an object with no significant structure."""
        shapes, object_indices = self.get_row_shapes()
        mapped, positions = select_reliable_objects(shapes), np.full((len(shapes) + 1, 2), np.nan)
        positions[mapped] = compute_layout(self.features[mapped])
        return positions[object_indices]

    @cached_property
    def _first_rows(self) -> Indices:
        indices, rows = np.unique(self.get_row_shapes().object_indices, return_index=True)
        return rows[indices >= 0]

    @cached_property
    def _object_novelty(self) -> Floats:
        return self.novelty[self._first_rows]

    def order_by_novelty(self) -> Indices:
        """Return every row, the most novel first. Raises SkysiftError if the run has no novelty."""
        if np.isnan(self.novelty).all():
            raise SkysiftError(f"{self._run.path}: has no novelty: {NO_NOVELTY_REASON}")
        return np.argsort(-self.novelty, kind="stable")

    def order_by_relevance(self, entries: Mapping[int, Entry], target: str) -> Indices:
        """Return the rows of every object with no example, the most relevant first, then rows with no object.

        Parameters
        ----------
        entries
            The labels and tags by row. An object is a positive example if any of its rows matches ``target``.
        target
            A label or ``"tag:NAME"``. Only ``"interesting"`` starts from novelty and keeps exploring.
        """
        shapes, object_indices = self.get_row_shapes()
        examples = classify_examples(entries, target)
        rows = np.fromiter(examples, np.intp)
        labelled = np.unique(object_indices[rows][object_indices[rows] >= 0])
        is_positive = np.isin(labelled, object_indices[rows[np.fromiter(examples.values(), bool)]])
        prior = (target == "interesting") * compute_prior(self._object_novelty, select_population(shapes))
        order = order_by_relevance(self.features, prior, labelled, is_positive)
        # The last element is that of the index -1.
        positions = np.append(np.full(len(shapes), -1), len(order))
        positions[order] = np.arange(len(order))
        row_positions = positions[object_indices]
        row_positions[rows] = -1
        return np.argsort(row_positions, kind="stable")[np.count_nonzero(row_positions < 0) :]

    def find_neighbours(self, row: int, count: int) -> Indices:
        """Return the ``count`` objects most like that of ``row``, nearest first."""
        index = self.get_row_shapes().object_indices[row]
        return self._first_rows[find_nearest_neighbours(self.features, index, count) if index >= 0 else []]

    def explain_novelty(self, row: int) -> Explanation | None:
        """Return why ``row`` is unusual, or None if it has no object or no novelty."""
        shapes, object_indices = self.get_row_shapes()
        if object_indices[row] < 0:
            return None
        result = explain_novelty(shapes, self._object_novelty, object_indices[row])
        return result and result._replace(neighbours=self._first_rows[result.neighbours])
