import numpy as np
import pytest

from skysift.ranking.features import embed_shapes, find_nearest_neighbours
from skysift.ranking.layout import Bounds, bin_layout, compute_layout
from skysift.ranking.novelty import compute_novelty
from skysift.ranking.relevance import (
    EXPLORATION_POSITIONS,
    compute_prior,
    order_by_relevance,
    predict_relevance,
)
from skysift.simulate.morphologies import COMPLEX_KINDS


def embed_with_prior(shapes):
    novelty = compute_novelty(shapes)
    return embed_shapes(shapes, novelty), compute_prior(novelty, np.arange(len(shapes)))


@pytest.mark.parametrize("kind", COMPLEX_KINDS)
def test_a_few_labels_bring_their_kind_to_the_top_whatever_its_novelty(mixture, kind):
    kinds, shapes = mixture
    examples = np.arange(5 * len(COMPLEX_KINDS))
    order = order_by_relevance(*embed_with_prior(shapes), examples, kinds[examples] == kind)
    assert sorted(order) == list(range(len(examples), len(kinds)))
    assert np.mean(kinds[order[:20]] == kind) >= 0.7


def test_with_no_labels_relevance_starts_from_novelty(survey):
    kinds, shapes = survey
    order = order_by_relevance(*embed_with_prior(shapes), np.arange(0), np.zeros(0, bool))
    assert order[:4].tolist() == np.argsort(-compute_novelty(shapes))[:4].tolist()
    assert sorted(order) == list(range(len(kinds)))


def test_one_kind_does_not_fill_the_list_unless_the_prior_is_zero(survey):
    kinds, shapes = survey
    (features, prior), examples = embed_with_prior(shapes), np.arange(60)
    is_double = kinds[examples] == "double"
    assert set(kinds[order_by_relevance(features, 0 * prior, examples, is_double)[:20]]) == {"double"}
    top_kinds = kinds[order_by_relevance(features, prior, examples, is_double)[:20]]
    assert {"ring", "bent"} <= set(top_kinds[np.array(EXPLORATION_POSITIONS[:3]) - 1])
    assert np.sum(top_kinds == "double") >= 14


def test_exploration_displaces_few_of_the_hundred_most_relevant():
    rng = np.random.default_rng(0)
    features, prior = rng.normal(size=(1000, 50)).astype(np.float32) / 7, rng.uniform(0, 0.1, 1000)
    examples, is_positive = np.arange(200), features[:200, 0] > 0
    most_relevant = 200 + np.argsort(-predict_relevance(features, prior, examples, is_positive)[200:])[:100]
    order = order_by_relevance(features, prior, examples, is_positive)
    assert 1 <= len(np.setdiff1d(most_relevant, order[:100])) <= 7


def test_one_positive_example_and_no_prior_order_by_distance(mixture):
    features, prior = embed_with_prior(mixture[1])
    order = order_by_relevance(features, 0 * prior, np.array([0]), np.array([True]))
    assert order[:5].tolist() == find_nearest_neighbours(features, 0, 5).tolist()


def test_a_rare_kind_is_learned_among_thousands_of_labels():
    features = np.random.default_rng(0).normal(size=(3100, 50)).astype(np.float32) / 7
    is_positive = np.arange(3100) % 300 == 50
    features[is_positive] += 0.2
    assert (
        predict_relevance(features, np.zeros(3100), np.arange(3000), is_positive[:3000])[3000:].argmax() == 50
    )


def test_nearest_neighbours_are_of_the_same_kind(mixture):
    kinds, (features, _) = mixture[0], embed_with_prior(mixture[1])
    matches = [kinds[find_nearest_neighbours(features, index, 3)] == kind for index, kind in enumerate(kinds)]
    assert np.mean(matches) > 0.85


def test_the_layout_keeps_kinds_together_and_its_cells_hold_every_object(mixture):
    kinds, (features, prior) = mixture[0], embed_with_prior(mixture[1])
    positions = compute_layout(features)
    nearest = [find_nearest_neighbours(positions, index, 1)[0] for index in range(len(kinds))]
    assert np.mean(kinds[nearest] == kinds) > 0.6
    assert bin_layout(positions, prior, Bounds(), (3, 4)).counts.sum() == len(kinds)
    cells, (x, y) = bin_layout(positions, prior, Bounds(0.5, 0, 1, 1), (2, 1)), positions.T
    expected = [(x >= 0.5) & (y < 0.5), (x >= 0.5) & (y >= 0.5)]
    assert cells.counts.tolist() == [mask.sum() for mask in expected]
    assert cells.representatives.tolist() == [(prior * mask).argmax() for mask in expected]
    assert cells.mean_priorities == pytest.approx([prior[mask].mean() for mask in expected])
