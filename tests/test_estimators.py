"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import skysift
from skysift.estimators import ComplexityClassifier, ComplexityTransformer
from tests.recipe import compute_recipe_snr, score_with_recipe
from tests.study.labelled import make_cutouts, write_labelled_set


# The checks feed rows of a few numbers. As images one pixel high, only gzip can score those.
@parametrize_with_checks(
    [kind("gzip", image_shape=(1, -1), workers=1) for kind in (ComplexityTransformer, ComplexityClassifier)]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_gzip_features_are_the_recipes_from_files_stacks_and_rows(tmp_path):
    stack, _ = make_cutouts(3, 3)
    files = sorted(write_labelled_set(tmp_path, 3, 3)[0].iterdir())
    expected = np.array([(score_with_recipe(cutout, 7), compute_recipe_snr(cutout, 7)) for cutout in stack])
    for images in (stack, list(stack), stack.reshape(6, -1), files, np.array(files, str)):
        assert ComplexityTransformer("gzip", window=7).fit_transform(images) == pytest.approx(expected)


@pytest.mark.parametrize("measure", ["gzip", "structure"])
def test_a_pandas_column_of_paths_is_a_list_of_cutouts(tmp_path, measure):
    images, labels = write_labelled_set(tmp_path, 3, 3)
    frame = pd.read_csv(labels)[::-1]
    frame["file"] = f"{images}/" + frame["file"]
    transformer = ComplexityTransformer(measure, beam="3px")
    expected = transformer.fit_transform(frame["file"].tolist())
    for paths in (
        frame["file"],
        frame["file"].map(images.joinpath),
        pd.Index(frame["file"]),
        frame[["file"]],
    ):
        np.testing.assert_array_equal(transformer.fit_transform(paths), expected)
    classifier = ComplexityClassifier(measure, beam="3px").fit(frame["file"], frame["label"])
    assert classifier.predict(frame["file"]).tolist() == frame["label"].tolist()


def test_structure_features_are_scores_in_the_order_given():
    stack, _ = make_cutouts(3, 3)
    expected = [skysift.score(cutout, beam="3px")["complexity"][0] for cutout in stack]
    assert ComplexityTransformer(beam="3px").transform(stack)[:, 0].tolist() == expected


def test_a_score_does_not_depend_on_its_batch():
    stack, _ = make_cutouts(10, 10)
    with pytest.raises(NotFittedError):
        ComplexityTransformer().transform(stack)
    fitted = ComplexityTransformer().fit(stack)
    together = fitted.transform(stack)
    assert np.array_equal(np.vstack([fitted.transform([cutout]) for cutout in stack]), together)
    assert sorted(together[:, 0]) == sorted(skysift.score(stack)["complexity"])


@pytest.mark.parametrize("measure", ["gzip", "structure"])
def test_a_blank_cutout_has_no_score_and_a_missing_file_is_an_error(tmp_path, measure):
    features, (cutout,) = ComplexityTransformer(measure, beam="3px"), make_cutouts(1, 0)[0]
    assert np.isnan(features.transform([cutout * np.nan])).all()
    with pytest.raises(skysift.SkysiftError, match="gone"):
        features.transform([cutout, tmp_path / "gone.fits"])


def test_a_blank_cutout_does_not_change_the_calibrated_window():
    stack, truth = make_cutouts(6, 6)
    clean = ComplexityClassifier("gzip").fit(stack, truth)
    mixed = ComplexityClassifier("gzip").fit([*stack, stack[0] * np.nan], [*truth, True])
    assert mixed.window_ == clean.window_ > 1


def test_rows_that_are_not_square_need_a_shape():
    with pytest.raises(ValueError, match="image_shape"):
        ComplexityTransformer("gzip").fit(np.ones((3, 10)))


@pytest.mark.parametrize("measure", ["gzip", "structure"])
class TestEitherMeasure:
    def test_it_feeds_an_anomaly_detector(self, measure):
        stack, truth = make_cutouts(3, 37)
        detector = make_pipeline(
            ComplexityTransformer(measure, beam="3px"), IsolationForest(n_estimators=30, random_state=0)
        )
        outliers = np.argsort(detector.fit(stack).score_samples(stack))[:6]
        assert truth[outliers].sum() == 3

    @pytest.mark.parametrize("class_names", [(0, 1), ("simple", "complex")])
    def test_the_classifier_generalises(self, measure, class_names):
        stack, truth = make_cutouts(12, 12)
        labels = np.take(class_names, truth.astype(int))
        for scoring in ("accuracy", "roc_auc"):
            scores = cross_val_score(
                ComplexityClassifier(measure, beam="3px"), stack, labels, cv=2, scoring=scoring
            )
            assert scores.mean() > 0.85
