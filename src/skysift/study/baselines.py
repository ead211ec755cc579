"""The paper's supervised baselines, on pixels sorted by value."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import polynomial_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skysift.study.features import FeatureTable, sample_by_class

BASELINES = ("logistic", "svm")
#: The SVM's cost grows as the square of its training set, so a larger class is sampled.
MAX_TRAINING_CLASS_SIZE = 2500
_PREDICTION_BATCH_SIZE = 2048


def fit_and_predict(
    training: FeatureTable, pixels: NDArray[np.uint8], rng: np.random.Generator
) -> dict[str, NDArray[np.bool_]]:
    """Train both baselines, and return what each selects among sources with these sorted pixels."""
    rows = sample_by_class(training.truth, (MAX_TRAINING_CLASS_SIZE, MAX_TRAINING_CLASS_SIZE), rng)
    scaler = StandardScaler()
    training_pixels = scaler.fit_transform(training.sorted_pixels[rows].astype(float))
    truth = training.truth[rows]
    # Informedness weights the two classes equally, so the baselines use balanced class weights.
    logistic = LogisticRegression(class_weight="balanced", max_iter=5000).fit(training_pixels, truth)
    # The same as kernel="poly", but the products go through BLAS.
    svm = SVC(kernel="precomputed", class_weight="balanced")
    svm.fit(polynomial_kernel(training_pixels, degree=2, coef0=1), truth)
    predictions = np.empty((2, len(pixels)), np.bool_)
    for start in range(0, len(pixels), _PREDICTION_BATCH_SIZE):
        batch = slice(start, start + _PREDICTION_BATCH_SIZE)
        batch_pixels = scaler.transform(pixels[batch].astype(float))
        predictions[:, batch] = (
            logistic.predict(batch_pixels),
            svm.predict(polynomial_kernel(batch_pixels, training_pixels, degree=2, coef0=1)),
        )
    return dict(zip(BASELINES, predictions, strict=True))


def cross_validate(features: FeatureTable, rng: np.random.Generator) -> dict[str, NDArray[np.bool_]]:
    """Return what each baseline selects in each half of the rows, when trained on the other half."""
    # Copies of a source must not train the model that classifies it.
    _, unique_rows, inverse = np.unique(features.source_index, return_index=True, return_inverse=True)
    features = features.take_rows(unique_rows)
    predictions = {name: np.empty(len(features.truth), np.bool_) for name in BASELINES}
    folds = StratifiedKFold(2, shuffle=True, random_state=int(rng.integers(2**32)))
    for training_rows, test_rows in folds.split(features.truth, features.truth):
        for name, selected in fit_and_predict(
            features.take_rows(training_rows), features.sorted_pixels[test_rows], rng
        ).items():
            predictions[name][test_rows] = selected
    return {name: selected[inverse] for name, selected in predictions.items()}
