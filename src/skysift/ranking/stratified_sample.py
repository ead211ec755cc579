"""A random sample, stratified by score, and the purity and completeness that its labels imply."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Indices

#: Strata on each side of the cut.
_STRATUM_COUNT = 3
#: Candidates drawn in each round from a stratum above the cut, and below it, where complex ones are rarer.
_DRAWS_ABOVE, _DRAWS_BELOW = 1, 2
#: An estimate needs this many rounds.
_MIN_ROUND_COUNT = 3
_SIMULATION_COUNT = 4000


class Interval(NamedTuple):
    """An estimate and its 90% interval."""

    value: float
    low: float
    high: float


class Stratum(NamedTuple):
    """The score range of one stratum, and its numbers of members, counted labels and complex labels."""

    is_selected: bool
    min_score: float
    max_score: float
    size: int
    labelled_count: int
    complex_count: int


@dataclass(frozen=True)
class Estimate:
    """The result of a partly labelled sample.

    Attributes
    ----------
    used_count
        The number of labels before the sample's first unlabelled candidate. Only these count.
    required_count
        The smallest ``used_count`` that gives an estimate.
    strata
        The strata that have members, highest scores first.
    purity
        The fraction of selected candidates that are complex. None if that is unknown.
    completeness
        The fraction of the table's complex candidates that are selected. None if that is unknown.
    """

    used_count: int
    required_count: int
    strata: list[Stratum]
    purity: Interval | None = None
    completeness: Interval | None = None


class StratifiedSample:
    """Every scored candidate in a random order that visits the strata in turn.

    Every prefix of ``order`` holds a simple random sample of each stratum.

    Parameters
    ----------
    is_selected, scores
        For each candidate, best first: whether the cut selects it, and its score or NaN.
    seed
        The same seed gives the same order.
    """

    def __init__(self, is_selected: NDArray[np.bool_], scores: NDArray[np.float64], seed: int = 0) -> None:
        is_scored = np.isfinite(scores)
        above, below = np.flatnonzero(is_selected & is_scored), np.flatnonzero(~is_selected & is_scored)
        strata = [*np.array_split(above, _STRATUM_COUNT), *_split_geometric_strata(below, len(above))]
        draws = np.repeat([_DRAWS_ABOVE, _DRAWS_BELOW], _STRATUM_COUNT)
        self._sizes = np.array([len(stratum) for stratum in strata])
        self._score_ranges = {
            i: (float(scores[stratum].min()), float(scores[stratum].max()))
            for i, stratum in enumerate(strata)
            if len(stratum)
        }

        rng = np.random.default_rng(seed)
        members = np.concatenate([rng.permutation(stratum) for stratum in strata])
        rounds = np.concatenate([np.arange(size) // n for size, n in zip(self._sizes, draws, strict=True)])
        # Shuffled within each round, so that a candidate's position does not reveal its score.
        order = np.argsort(rounds + rng.random(len(rounds)))
        self.order: Indices = members[order]
        self._stratum_indices = np.repeat(np.arange(len(strata)), self._sizes)[order]
        self._required_count = int(np.count_nonzero(rounds < _MIN_ROUND_COUNT))

    def compute_estimate(self, is_labelled: NDArray[np.bool_], is_complex: NDArray[np.bool_]) -> Estimate:
        """Return the estimate from the labels of the candidates where ``is_labelled`` is true.

        Labels after a gap in ``order`` are ignored, since users skip candidates selectively.
        """
        used_count = int(np.argmin(np.append(is_labelled[self.order], False)))
        used_strata = self._stratum_indices[:used_count]
        labelled_counts = np.bincount(used_strata, minlength=2 * _STRATUM_COUNT)
        complex_counts = np.bincount(
            used_strata[is_complex[self.order[:used_count]]], minlength=2 * _STRATUM_COUNT
        )
        counts = np.array([self._sizes, labelled_counts, complex_counts])
        strata = [
            Stratum(i < _STRATUM_COUNT, *scores, *counts[:, i].tolist())
            for i, scores in self._score_ranges.items()
        ]
        if used_count < self._required_count:
            return Estimate(used_count, self._required_count, strata)
        rng = np.random.default_rng(0)
        above, below = (
            _simulate_complex_counts(self._sizes[side], labelled_counts[side], complex_counts[side], rng)
            for side in (slice(_STRATUM_COUNT), slice(_STRATUM_COUNT, None))
        )
        selected_count = self._sizes[:_STRATUM_COUNT].sum()
        return Estimate(
            used_count,
            self._required_count,
            strata,
            purity=_compute_interval(above / selected_count) if selected_count else None,
            completeness=_compute_interval(above / np.maximum(above + below, 1))
            if complex_counts.any()
            else None,
        )


def _split_geometric_strata(below: Indices, above_count: int) -> list[Indices]:
    """Return strata that widen geometrically from the cut, near which most false negatives lie."""
    first = min(max(above_count, 30), len(below)) / _STRATUM_COUNT
    edges = np.geomspace(max(first, 1), max(len(below), 1), _STRATUM_COUNT)
    return np.split(below, edges[:-1].round().astype(int))


def _simulate_complex_counts(
    sizes: Indices, labelled_counts: Indices, complex_counts: Indices, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Return the estimated number of complex candidates in some strata, then simulated values of it.

    The simulation is the stratified form of a mid-p interval: one pseudo-label, complex in half of
    the draws and simple in the rest, is shared among the strata by how much one label weighs in each.
    A prior in every stratum would add many positives to the largest one, and give poor coverage.
    """
    unlabelled_counts = sizes - labelled_counts
    weight = unlabelled_counts / np.maximum(labelled_counts, 1)
    pseudo_counts = weight / (weight.sum() or 1)
    is_positive = np.arange(_SIMULATION_COUNT)[:, None] % 2
    rates = rng.beta(
        complex_counts + pseudo_counts * is_positive + 1e-9,
        labelled_counts - complex_counts + pseudo_counts * (1 - is_positive) + 1e-9,
    )
    return np.append(
        (complex_counts * (1 + weight)).sum(),
        (complex_counts + rng.binomial(unlabelled_counts, rates)).sum(axis=1),
    )


def _compute_interval(values: NDArray[np.float64]) -> Interval:
    value, (low, high) = values[0], np.quantile(values[1:], [0.05, 0.95])
    return Interval(float(value), float(min(low, value)), float(max(high, value)))
