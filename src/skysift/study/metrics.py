"""How well a selection agrees with labels."""

import math
from dataclasses import asdict, dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

#: The coverage of every interval and range in a study.
CONFIDENCE = 0.95
RATES = ("recall", "false_positive_rate", "precision", "informedness")

type Interval = tuple[float, float]


@dataclass(frozen=True)
class Rates:
    """Each of `RATES`, and its interval."""

    recall: float
    false_positive_rate: float
    precision: float
    informedness: float
    intervals: dict[str, Interval]


@dataclass(frozen=True)
class Performance(Rates):
    """The rates of one selection, with the counts that give them."""

    true_positives: int
    false_negatives: int
    false_positives: int
    true_negatives: int


@dataclass(frozen=True)
class ConfusionMatrix:
    """Confusion counts, with "complex" as the positive class. A rate with a zero denominator is NaN.

    Examples
    --------
    >>> counts = ConfusionMatrix.from_predictions([True, True, True, False], [True, True, False, False])
    >>> counts.recall, counts.false_positive_rate, counts.informedness
    (1.0, 0.5, 0.5)
    """

    true_positives: int
    false_negatives: int
    false_positives: int
    true_negatives: int

    @classmethod
    def from_predictions(cls, selected: ArrayLike, truth: ArrayLike) -> ConfusionMatrix:
        """Count a selection against the truth."""
        predicted, actual = np.asarray(selected, bool), np.asarray(truth, bool)
        cells = (predicted & actual, ~predicted & actual, predicted & ~actual, ~predicted & ~actual)
        return cls(*(int(cell.sum()) for cell in cells))

    @property
    def recall(self) -> float:
        """The fraction of complex sources that were selected."""
        return _compute_rate(self.true_positives, self.false_negatives)

    @property
    def false_positive_rate(self) -> float:
        """The fraction of simple sources that were selected."""
        return _compute_rate(self.false_positives, self.true_negatives)

    @property
    def precision(self) -> float:
        """The fraction of the selection that is complex."""
        return _compute_rate(self.true_positives, self.false_positives)

    @property
    def informedness(self) -> float:
        """Recall minus false-positive rate: 1 is perfect and 0 is chance."""
        return self.recall - self.false_positive_rate

    def compute_intervals(self) -> dict[str, Interval]:
        """Return Wilson's interval for each proportion, and Newcombe's (1998, method 10) for informedness."""
        recall = compute_wilson_interval(self.true_positives, self.false_negatives)
        false_positive = compute_wilson_interval(self.false_positives, self.true_negatives)
        lower_margin = math.hypot(self.recall - recall[0], false_positive[1] - self.false_positive_rate)
        upper_margin = math.hypot(recall[1] - self.recall, self.false_positive_rate - false_positive[0])
        return {
            "recall": recall,
            "false_positive_rate": false_positive,
            "precision": compute_wilson_interval(self.true_positives, self.false_positives),
            "informedness": (self.informedness - lower_margin, self.informedness + upper_margin),
        }

    def summarise_performance(self) -> Performance:
        """Return every rate, interval and count."""
        rates = {rate: getattr(self, rate) for rate in RATES}
        return Performance(**rates, **asdict(self), intervals=self.compute_intervals())


def compute_wilson_interval(successes: int, failures: int) -> Interval:
    """Return Wilson's interval for the proportion of successes."""
    count, z = successes + failures, NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    if not count:
        return math.nan, math.nan
    centre = (successes + z**2 / 2) / (count + z**2)
    half_width = z * math.sqrt(successes * failures / count + z**2 / 4) / (count + z**2)
    return centre - half_width if successes else 0.0, centre + half_width if failures else 1.0


def compute_percentile_interval(values: ArrayLike) -> Interval:
    """Return the interval that holds the middle `CONFIDENCE` of the values."""
    low, high = np.quantile(np.asarray(values, float), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def find_best_threshold(scores: ArrayLike, truth: ArrayLike) -> float:
    """Return the threshold of highest informedness, between two scores. NaN counts as below it."""
    values, actual = np.asarray(scores, float), np.asarray(truth, bool)
    scored = np.isfinite(values)
    levels, level_indices = np.unique(values[scored], return_inverse=True)
    if len(levels) < 2:
        return float(levels.max(initial=0))
    # Integer weights, so that equally good thresholds tie exactly; the middle one is taken.
    weights = np.bincount(level_indices, np.where(actual, (~actual).sum(), -actual.sum())[scored])
    gain = np.cumsum(weights[::-1])[::-1][1:]
    best = np.flatnonzero(gain == gain.max())
    index = best[len(best) // 2]
    return float((levels[index] + levels[index + 1]) / 2)


def compute_best_informedness(scores: ArrayLike, truth: ArrayLike) -> float:
    """Return the informedness at the best threshold for these labels."""
    return ConfusionMatrix.from_predictions(
        np.asarray(scores, float) >= find_best_threshold(scores, truth), truth
    ).informedness


def _compute_rate(successes: int, failures: int) -> float:
    return successes / (successes + failures) if successes + failures else math.nan
