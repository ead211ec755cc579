"""Relevance: an order that starts from novelty, follows the labels, and keeps exploring."""

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Floats, Indices
from skysift.ranking.features import Features, compute_squared_distances

#: The RBF kernel's coefficient on the squared distance, and the variance of a label about the model.
_GAMMA, _LABEL_VARIANCE = 0.3, 1.0
#: Every label is fitted, but on at most this many kernels, which bounds the time to rank a survey.
_MAX_KERNELS = 400
#: The prior probability rises with novelty towards this maximum, and is half of it at this quantile.
_MAX_PRIOR, _PRIOR_QUANTILE = 0.6, 0.9
#: The belief that the prior is right counts as much as about three labels on very novel objects.
_PRIOR_WEIGHT = 1.0
#: The objects at these positions, from 1, are chosen for being unlike all before them. Each such choice is
#: less novel than the last, so they become sparser, and displace few objects of the kind that is sought.
EXPLORATION_POSITIONS = (5, 10, 20, *range(40, 501, 20))
#: They are chosen from this many objects with the highest prior.
_EXPLORATION_POOL = 2000
_BLOCK_ROWS = 4096


def compute_prior(novelty: Floats, population: Indices) -> Floats:
    """Return the probability that each object is of interest, before any label. It is 0 without novelty."""
    squared = np.nan_to_num(novelty) ** 2
    if not squared.any():
        return squared
    return _MAX_PRIOR * squared / (squared + np.quantile(squared[population], _PRIOR_QUANTILE) + 1e-12)


def order_by_relevance(
    features: Features, prior: Floats, examples: Indices, is_positive: NDArray[np.bool_]
) -> Indices:
    """Return the objects that are not ``examples``, the most relevant first. Ties keep their order.

    At each of `EXPLORATION_POSITIONS` is instead the one of high ``prior`` that is least like the examples
    and the objects before it. A ``prior`` of 0 turns that off.
    """
    relevance = predict_relevance(features, prior, examples, is_positive)
    order = np.argsort(-relevance, kind="stable")
    return _insert_explorations(order[~np.isin(order, examples)], features, prior, examples)


def predict_relevance(
    features: Features, prior: Floats, examples: Indices, is_positive: NDArray[np.bool_]
) -> Floats:
    """Return the posterior of a Gaussian process on the labels, whose mean is a multiple of ``prior``."""
    if not len(examples):
        return prior
    # The multiple is fitted, so that novelty stops counting if the labels contradict it.
    known = prior[examples]
    prior = prior * np.minimum((known @ is_positive + _PRIOR_WEIGHT) / (known @ known + _PRIOR_WEIGHT), 1)
    shuffled = np.random.default_rng(0).permutation(len(examples))
    # Interleaving the two classes keeps a rare one among the kernel centres.
    class_ranks = np.where(
        is_positive[shuffled], np.cumsum(is_positive[shuffled]), np.cumsum(~is_positive[shuffled])
    )
    kernels = shuffled[np.argsort(class_ranks, kind="stable")[:_MAX_KERNELS]]
    centres = features[examples[kernels]]
    design = _compute_similarity(features[examples], centres).astype(float)
    penalty = _LABEL_VARIANCE * design[kernels] + 1e-3 * np.eye(len(kernels))
    residuals = is_positive - prior[examples]
    weights = np.linalg.solve(design.T @ design + penalty, design.T @ residuals).astype(np.float32)
    blocks = np.array_split(features, len(features) // _BLOCK_ROWS + 1)
    return prior + np.concatenate([_compute_similarity(block, centres) @ weights for block in blocks])


def _compute_similarity(rows: Features, centres: Features) -> Features:
    return np.exp(-_GAMMA * compute_squared_distances(rows, centres))


def _insert_explorations(order: Indices, features: Features, prior: Floats, examples: Indices) -> Indices:
    pool = order[np.argsort(-prior[order], kind="stable")[:_EXPLORATION_POOL]]
    pool_features, remaining = features[pool], order[: EXPLORATION_POSITIONS[-1]].tolist()
    gains, seen = prior[pool], examples.tolist()
    head: list[int] = []
    for position in EXPLORATION_POSITIONS:
        count = position - 1 - len(head)
        if len(remaining) <= count:
            break
        head += remaining[:count]
        seen += remaining[:count]
        similarity = _compute_similarity(pool_features, features[seen[-_EXPLORATION_POOL:]]).max(axis=1)
        gains = np.minimum(gains, prior[pool] * (1 - similarity) * ~np.isin(pool, seen))
        if gains.max() <= 0:
            break
        seen = [int(pool[gains.argmax()])]
        head += seen
        remaining = [index for index in remaining[count:] if index != seen[0]]
    return np.concatenate([np.array(head, np.intp), order[~np.isin(order, head)]])
