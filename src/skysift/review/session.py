"""One run under review: its candidates, their labels, and the rankings derived from them."""

import hashlib
import threading
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Indices
from skysift.errors import SkysiftError
from skysift.ranking.stratified_sample import Estimate, StratifiedSample
from skysift.review.matches import MatchCache
from skysift.runs.decisions.positions import ComponentIndex
from skysift.runs.folder import METADATA_FILE, Run
from skysift.runs.labels import Annotation, Entry, LabelBook
from skysift.runs.population.orders import Population, classify_examples
from skysift.visualization.overview import Overview, make_overview


class BadRequestError(SkysiftError):
    """An invalid request, which a retry cannot fix."""


class RerankResult(NamedTuple):
    """The unlabelled candidates in order of relevance.

    Attributes
    ----------
    order
        Row indices: the candidates that have an object, by relevance, then the others by score.
    positive_count, negative_count
        The numbers of training examples.
    """

    order: Indices
    positive_count: int
    negative_count: int


class ReviewSession:
    """The data behind the page, independent of HTTP. Candidates are identified by row index.

    Attributes
    ----------
    directory_id
        A hash of the run's path.
    run_id
        A hash that survives a restart of the server, and changes with a new search.
    """

    def __init__(self, run: Run, *, author: str | None = None) -> None:
        self.run, self.table = run, run.table
        self.stamp_reader = run.make_stamp_reader()
        self.match_cache = MatchCache(run)
        self.book = LabelBook(run, author=author)
        self.names = np.asarray(run.table["name"], str)
        self.indices = {name: index for index, name in enumerate(self.names.tolist())}
        self.directory_id = hashlib.sha256(bytes(run.path.resolve())).hexdigest()[:16]
        self.run_id = self._compute_run_id()
        self.population = Population(run)
        self.sample = StratifiedSample(
            np.asarray(run.table["is_complex"]),
            np.where(run.row_groups.is_first, run.table["complexity"], np.nan),
        )
        self._make_overview = lru_cache(32)(lambda file: make_overview(self.stamp_reader.open_image(file)))
        self._overview_lock = threading.Lock()

    @cached_property
    def component_index(self) -> ComponentIndex:
        """The components that decisions refer to."""
        return ComponentIndex(self.run)

    def _compute_run_id(self) -> str:
        digest = hashlib.sha256((self.run.path / METADATA_FILE).read_bytes() + self.names.tobytes())
        for column in ("x", "y", "complexity"):
            digest.update(np.asarray(self.table[column]).tobytes())
        return digest.hexdigest()[:16]

    def parse_index(self, text: str) -> int:
        """Return the row index in ``text``, or raise `BadRequestError`."""
        if not (text.isdecimal() and len(text) < 20 and int(text) < len(self.table)):
            raise BadRequestError(f"there is no candidate with index {text[:40]}")
        return int(text)

    def get_overview(self, file: str) -> Overview:
        """Return the thumbnail of a whole mosaic."""
        with self._overview_lock:  # Concurrent requests for one mosaic share one read.
            return self._make_overview(file)

    def get_annotations(self) -> dict[int, Annotation]:
        """Return the current content of labels.csv, by row index."""
        return {self.indices[name]: annotation for name, annotation in self.book.get_annotations().items()}

    def get_entries(self, author: str = "") -> dict[int, Entry]:
        """Return the consensus entries by row index, with the label of ``author`` where the vote is tied."""
        return {
            index: item.consensus
            if item.consensus.label
            else replace(item.consensus, label=item.get_entry(author).label)
            for index, item in self.get_annotations().items()
        }

    def make_mask(self, indices: Iterable[int]) -> NDArray[np.bool_]:
        """Return a mask over the table that is true at ``indices``."""
        mask = np.zeros(len(self.table), bool)
        mask[list(indices)] = True
        return mask

    def get_card_mask(self) -> NDArray[np.bool_]:
        """Return which rows have a card: the first of each object or, if it has any, its annotated rows."""
        groups, is_annotated = self.run.row_groups, self.make_mask(self.get_annotations())
        return is_annotated | (groups.is_first & ~self.make_mask(groups.first_rows[is_annotated]))

    def rerank_candidates(self, target: str, author: str = "") -> RerankResult:
        """Order the unlabelled candidates by relevance to the label or tag ``target``."""
        entries = self.get_entries(author)
        order = self.population.order_by_relevance(entries, target)
        classes = classify_examples(entries, target)
        positive_count = sum(classes.values())
        if not positive_count and target != "interesting":
            order = np.sort(order)
        return RerankResult(order[self.get_card_mask()[order]], positive_count, len(classes) - positive_count)

    def estimate_purity(self, author: str = "") -> Estimate:
        """Return purity and completeness from the labels on the random sample."""
        entries = {index: entry for index, entry in self.get_entries(author).items() if entry.label}
        is_complex = self.make_mask(index for index, entry in entries.items() if entry.has_label("complex"))
        return self.sample.compute_estimate(self.make_mask(entries), is_complex)
