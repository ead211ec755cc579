import re

import numpy as np
import pytest
from astropy.table import Table

import skysift
from skysift.photometry.shape import SHAPE_FEATURES, TEMPLATE_RADIUS, TEMPLATE_SIDE, measure_shape
from skysift.ranking.explanation import explain_novelty
from skysift.ranking.features import embed_shapes
from skysift.ranking.novelty import MIN_OBJECT_COUNT, compute_novelty
from skysift.simulate.morphologies import add_stamp, render_source
from skysift.simulate.noise import make_correlated_noise
from skysift.simulate.recovery import match_injected_sources
from skysift.simulate.sky import simulate_sky
from tests.grading import load_grader
from tests.ranking.conftest import BEAM_PIX, make_stamp, measure_stamp
from tests.ranking.unseen_shapes import PATHS, make_unseen_cutout


def test_the_kernel_matches_numpy():
    pixels = make_stamp("bent", np.random.default_rng(0))
    (shape,), (rows, columns) = measure_stamp(pixels), np.nonzero(pixels > 0.06)
    weights = pixels[rows, columns].astype(float) ** 0.8
    weights /= weights.sum()
    points = columns + 1j * rows - weights @ (columns + 1j * rows)
    points *= np.exp(-0.5j * np.angle(weights @ points**2))
    radius = np.sqrt(weights @ abs(points) ** 2 + 1 / 6)
    assert shape["radius"] == pytest.approx(radius / BEAM_PIX)
    assert shape["width"] == pytest.approx(weights @ abs(points.imag) / BEAM_PIX, rel=0.01)
    assert shape["area"] == pytest.approx(1 / (weights @ weights) / BEAM_PIX**2)
    grid, cell = np.linspace(-TEMPLATE_RADIUS * radius, TEMPLATE_RADIUS * radius, TEMPLATE_SIDE, retstep=True)
    offsets = (grid + 1j * grid[:, None])[..., None] - points
    template = np.exp(-0.5 * abs(offsets / np.hypot(0.7 * cell, 0.4)) ** 2) @ weights
    assert shape["template"] == pytest.approx(255 * np.sqrt(template / template.max()), abs=2)


@pytest.mark.parametrize("value", [0.0, -1.0, 9.0])
@pytest.mark.parametrize("pixels", [np.s_[0, 0], np.s_[2, :], np.s_[:, :]])
def test_degenerate_outlines_have_finite_features(value, pixels):
    mask = np.zeros((5, 5), bool)
    mask[pixels] = True
    shapes = measure_shape(np.where(mask, value, np.nan).astype(np.float32), mask, noise=1.0, beam_pix=3.0)
    assert all(np.isfinite(shapes[name]) for name in SHAPE_FEATURES)
    shapes["structure_bits"] = 5
    shapes = shapes.repeat(MIN_OBJECT_COUNT)
    assert np.isfinite(embed_shapes(shapes, compute_novelty(shapes))).all()


@pytest.mark.parametrize("transform", [np.rot90, np.fliplr, np.transpose])
def test_novelty_and_features_ignore_orientation_and_unit(survey, transform):
    pixels = make_stamp("bent", np.random.default_rng(3))
    results = []
    for shape in (measure_stamp(pixels), measure_stamp(1e-6 * transform(pixels).copy(), noise=0.015e-6)):
        shapes = np.concatenate([survey[1], shape])
        results.append(np.c_[novelty := compute_novelty(shapes), embed_shapes(shapes, novelty)])
    assert results[0] == pytest.approx(results[1], abs=1e-3)


def test_groups_of_rare_objects_do_not_hide_each_other(survey):
    kinds, shapes = survey
    novelty = compute_novelty(shapes)
    assert np.median(novelty) == pytest.approx(1)
    assert np.isin(kinds[np.argsort(-novelty)[:16]], ["ring", "bent"]).sum() >= 14


def test_a_kind_is_less_novel_where_it_is_common(survey, mixture):
    rings, doubles = (mixture[1][mixture[0] == kind] for kind in ("ring", "double"))
    among_doubles = compute_novelty(np.concatenate([survey[1][:200], rings[:1], doubles[:1]]))
    among_rings = compute_novelty(np.concatenate([rings[1:], rings[:1], doubles[:1]]))
    assert among_doubles[-2] > 5 * among_rings[-2]
    assert among_rings[-1] > among_doubles[-1]


def test_too_few_objects_or_no_structure_give_nan(survey):
    shapes = survey[1].copy()
    assert np.isnan(compute_novelty(shapes[: MIN_OBJECT_COUNT - 1])).all()
    assert np.isfinite(compute_novelty(shapes[:MIN_OBJECT_COUNT])).all()
    shapes["structure_bits"] = 0
    assert np.isnan(compute_novelty(shapes)).all()


def test_an_explanation_has_ordinary_neighbours_and_the_images_orientation(survey):
    kinds, shapes = survey
    pixels = np.zeros((61, 61))
    pixels[10:50, 10:13] = pixels[10:13, 10:35] = 1
    shapes = np.concatenate([shapes, measure_stamp(pixels)])
    novelty = compute_novelty(shapes)
    unusual, ordinary = (explain_novelty(shapes, novelty, index) for index in (len(kinds), 0))
    assert set(kinds[unusual.neighbours]) <= {"double", "jet"}
    assert unusual.unexplained.sum() > 1.5 * ordinary.unexplained.sum()
    observed = unusual.render_templates(40)[0]
    assert observed[20:, 22:].sum() < 0.1 * observed[:20, 22:].sum()
    assert observed[:, :20].sum() > observed[:, 20:].sum()


@pytest.mark.parametrize("measure", ["structure", "gzip"])
def test_unseen_shapes_lead_and_noise_points_and_blends_do_not(measure):
    rng, cutouts = np.random.default_rng(2), []
    kinds = np.array(["double", "jet"] * 30 + ["noise", "point", "blend"] * 6 + [*PATHS])
    for kind in kinds[: -len(PATHS)]:
        cutouts.append(make_correlated_noise((129, 129), BEAM_PIX, rng).astype(np.float32))
        offsets = {"noise": [], "blend": [(0, 0), *rng.integers(-8, 9, (2, 2))]}.get(kind, [(0, 0)])
        for x, y in offsets:
            stamp = render_source(kind.replace("blend", "point"), rng.uniform(8, 20), BEAM_PIX, rng)
            add_stamp(cutouts[-1], rng.uniform(15, 60) * stamp, 64 + x, 64 + y)
    cutouts += [make_unseen_cutout(kind, rng) for kind in PATHS]
    table = skysift.score(np.array(cutouts), beam="3px", measure=measure)
    table = table[np.argsort([int(re.findall(r"\d+", name)[-1]) for name in table["name"]])]
    assert np.isfinite(table["novelty"]).all()
    assert not table["novelty"][table["object_id"] == 0].any()
    top_kinds = kinds[np.argsort(-table["novelty"].value)[: len(PATHS)]]
    assert np.isin(top_kinds, [*PATHS]).sum() >= len(PATHS) - 2
    assert not np.isin(top_kinds, ["noise", "point", "blend"]).any()


def test_a_scan_ranks_its_rings_first_and_gives_their_features():
    sky = simulate_sky(
        (900, 900), seed=3, n_points=100, n_complex=30, kinds=["double", "jet"] * 14 + ["ring"] * 2
    )
    table = skysift.scan(sky.hdu())
    top = table[np.argsort(-table["novelty"].value)[:2]]
    assert (match_injected_sources(sky.truth[sky.truth["kind"] == "ring"], top, 3.0)[1] >= 0).all()
    features = skysift.get_features(top)
    assert list(features["name"]) == list(top["name"])
    assert features["structure_bits"].value == pytest.approx(top["complexity"].value)
    assert (features["width"] > 0.4 * features["radius"]).all()
    assert len(skysift.get_features(table[:0])) == 0


@pytest.mark.parametrize(("name", "minima"), [("first-galaxies", (0.8, 0.85)), ("mgcls", (0.9,))])
def test_real_rare_sources_rank_above_ordinary_ones(data, name, minima):
    table, labels = skysift.score(data / name / "images"), Table.read(data / name / "labels.csv")
    table.sort("file")
    figures = load_grader(data).grade_ranking(table["novelty"], labels["group"])
    for group, minimum in zip(("rare", "planted"), minima, strict=False):
        assert figures[f"{group}_auc"] > minimum
