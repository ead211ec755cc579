"""How well novelty and complexity rank the sources that the labels mark as rare."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

from skysift.study.dataset import MIN_PER_CLASS, LabelledSet
from skysift.study.features import resample_by_class
from skysift.study.metrics import Interval, compute_percentile_interval

_BOOTSTRAP_COUNT = 200


@dataclass(frozen=True)
class RarityPerformance:
    """One score's AUC with its bootstrap interval, and the fraction of rare sources in its top tenth."""

    auc: float
    interval: Interval
    top_tenth_recall: float


@dataclass(frozen=True)
class RarityResults:
    """The numbers of sources labelled interesting and otherwise, and how each score separates them."""

    rare: int
    ordinary: int
    scores: dict[str, RarityPerformance]


def evaluate_rarity(sources: LabelledSet, rng: np.random.Generator) -> RarityResults | None:
    """Return None if the set has no novelty, or too few sources labelled interesting."""
    table = sources.table
    is_rare = np.asarray(table["is_rare"])
    if is_rare.sum() < MIN_PER_CLASS or np.isnan(table["novelty"]).all():
        return None
    scores = {name: _evaluate_score(table[name], is_rare, rng) for name in ("novelty", "complexity")}
    return RarityResults(int(is_rare.sum()), int((~is_rare).sum()), scores)


def _evaluate_score(values: ArrayLike, is_rare: np.ndarray, rng: np.random.Generator) -> RarityPerformance:
    scores = np.nan_to_num(np.asarray(values))
    samples = (resample_by_class(is_rare, rng) for _ in range(_BOOTSTRAP_COUNT))
    return RarityPerformance(
        float(roc_auc_score(is_rare, scores)),
        compute_percentile_interval([roc_auc_score(is_rare[rows], scores[rows]) for rows in samples]),
        float(np.mean(scores[is_rare] > np.quantile(scores, 0.9))),
    )
