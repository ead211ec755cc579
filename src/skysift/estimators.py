"""The measures as scikit-learn estimators."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from skysift.array_types import Floats
from skysift.io.images.reader import open_image
from skysift.measures import DEFAULT_MEASURE, make_measure
from skysift.measures.gzip import GzipMeasure
from skysift.measures.gzip.api import crop_centre, map_batches
from skysift.search.cutouts.batch import INTERLEAVE_BATCH_SIZE, get_image_centre, score_batch
from skysift.search.cutouts.beam_sampling import sample_cutouts
from skysift.search.inputs import ImageInput, list_inputs
from skysift.search.settings import Settings, make_settings
from skysift.study.calibration import MAX_WINDOW, find_best_window
from skysift.study.dataset import read_frame
from skysift.study.features import Scores, score_frames
from skysift.study.metrics import find_best_threshold


class _BaseCutoutEstimator(BaseEstimator):
    """The parameters and the input that both estimators share."""

    def __init__(
        self,
        measure: str = DEFAULT_MEASURE,
        *,
        beam: Any = None,
        window: int | None = None,
        percentile: float = 90,
        crop: int = 64,
        image_shape: tuple[int, int] | None = None,
        workers: int | None = None,
    ) -> None:
        self.measure, self.beam, self.image_shape, self.workers = measure, beam, image_shape, workers
        self.window, self.percentile, self.crop = window, percentile, crop

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _validate_cutouts(self, X: Any, *, reset: bool) -> Any:
        """Return a sequence of cutouts. Only flattened ones have features in scikit-learn's sense."""
        make_measure(self.measure)
        # A pandas Series or Index, or a table with one column of paths, such as a ColumnTransformer passes.
        if hasattr(X, "to_numpy") and not isinstance(X, np.ndarray):
            values = X.to_numpy()
            if values.ndim == 1 or (values.shape[1] == 1 and values.dtype.kind in "OU"):
                X = values.ravel()
        if isinstance(X, list | tuple | np.ndarray) and len(X) and not _is_flat(X[0]):
            return X
        rows = validate_data(self, X, reset=reset, ensure_all_finite=False)
        side = math.isqrt(rows.shape[1])
        if self.image_shape is None and side * side != rows.shape[1]:
            raise ValueError(f"rows of {rows.shape[1]} pixels are not square images: pass `image_shape`")
        return rows.reshape(len(rows), *(self.image_shape or (side, side)))

    def _fit_beams(self, X: Any) -> Any:
        """Measure the beam of cutouts that state none, and return the cutouts.

        `skysift.score` does this for each batch, which would make a score here depend on its batch.
        """
        cutouts = self._validate_cutouts(X, reset=True)
        self.beams_ = (
            sample_cutouts(list_inputs(list(cutouts)), self._make_settings()).beams
            if self._needs_beams()
            else {}
        )
        return cutouts

    def _needs_beams(self) -> bool:
        return self.measure != "gzip" and self.beam is None

    def _make_settings(self) -> Settings:
        return make_settings(measure=self.measure, beam=self.beam)

    def _score_cutouts(self, cutouts: Any, windows: list[int]) -> Scores:
        """Return scores and SNRs of shape ``(cutouts, windows)``. The structure measure has no window."""
        if self.measure == "gzip":
            measures = [GzipMeasure(window, self.percentile, self.crop) for window in windows]
            frames = [_read_central_frame(cutout, measures[0]) for cutout in cutouts]
            scores = score_frames(frames, measures, self.workers)
            is_blank = [not np.isfinite(frame).any() for frame in frames]
            scores.complexity[is_blank] = scores.snr[is_blank] = np.nan
            return scores
        settings, beams = self._make_settings(), self.beams_ if self._needs_beams() else {}

        def score_inputs(batch: list[ImageInput]) -> NDArray[np.void]:
            rows = score_batch(batch, settings, beams).rows
            for index in np.flatnonzero(np.isnan(rows["complexity"])):
                batch[index].open(settings)  # A file that cannot be read is an error, not a missing value.
            return rows

        inputs = list_inputs(list(cutouts))
        batches = (
            inputs[start : start + INTERLEAVE_BATCH_SIZE]
            for start in range(0, len(inputs), INTERLEAVE_BATCH_SIZE)
        )
        rows = np.concatenate(map_batches(score_inputs, batches, self.workers))
        return Scores(rows["complexity"][:, None], rows["snr"][:, None])


class ComplexityTransformer(TransformerMixin, _BaseCutoutEstimator):
    """Turn cutouts into two features, ``complexity`` and ``snr``.

    ``X`` is an ``(n, h, w)`` stack, a list or pandas Series of paths, HDUs or arrays, or an ``(n, h * w)``
    array of flattened images. A cutout that cannot be scored, such as a blank one, gives NaN.

    Parameters
    ----------
    measure : {"structure", "gzip"}
    beam
        For the structure measure, as in `skysift.score`. If neither this nor a header gives it, `fit`
        measures it, so that no score depends on the other cutouts in its batch.
    window, percentile, crop
        For the gzip measure. The window is 10 by default.
    image_shape
        Rows and columns of flattened images that are not square.
    workers
        Threads to use; by default one for each core.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = self._needs_beams()
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure the beam, if that is needed."""
        self._fit_beams(X)
        return self

    def transform(self, X: Any) -> Floats:
        """Return each cutout's complexity and SNR: shape ``(n, 2)``."""
        check_is_fitted(self)
        window = GzipMeasure.window if self.window is None else self.window
        return np.hstack(self._score_cutouts(self._validate_cutouts(X, reset=False), [window]))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the two columns."""
        return np.array(["complexity", "snr"], object)


class ComplexityClassifier(ClassifierMixin, _BaseCutoutEstimator):
    """Tell complex from simple by the most informed threshold on complexity.

    The input and parameters are those of `ComplexityTransformer`, but without a ``window`` the gzip
    measure's is calibrated. The complex class is the one called "complex", or else the
    second of ``classes_``, such as 1, True or "yes".

    Attributes
    ----------
    window_ : int
        The window in use. The structure measure ignores it.
    threshold_ : float
        Scores above this are complex.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's own test data are not images.
        tags.classifier_tags.multi_class, tags.classifier_tags.poor_score = False, True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the window and the threshold."""
        cutouts, y = self._fit_beams(X), column_or_1d(y, warn=True)
        check_consistent_length(cutouts, y)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported, and y has {len(self.classes_)} class(es)"
            )
        # "complex" sorts before "simple", whereas 1, True and "yes" sort last.
        self._sign = -1 if str(self.classes_[0]).strip().lower() == "complex" else 1
        truth = y == self.classes_[int(self._sign > 0)]
        calibrated = self.window is None and self.measure == "gzip"
        windows = (
            list(range(1, MAX_WINDOW + 1)) if calibrated else [1 if self.window is None else self.window]
        )
        scores = self._score_cutouts(cutouts, windows).complexity
        scored = np.isfinite(scores[:, 0])
        column = find_best_window(scores[scored], truth[scored]) - 1 if calibrated else 0
        self.window_, self.threshold_ = windows[column], find_best_threshold(scores[:, column], truth)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Each score's distance from the threshold, positive on the side of ``classes_[1]``."""
        check_is_fitted(self)
        scores = self._score_cutouts(
            self._validate_cutouts(X, reset=False), [self.window_]
        ).complexity.ravel()
        return self._sign * (np.nan_to_num(scores) - self.threshold_)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each cutout's class. One that cannot be scored is simple."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]


def _is_flat(first: Any) -> bool:
    """Whether the first item of the input is a number or a row of them, rather than a cutout."""
    return isinstance(first, int | float | np.number) or (
        isinstance(first, list | tuple | np.ndarray) and np.ndim(first) < 2
    )


def _read_central_frame(cutout: Any, measure: GzipMeasure) -> Any:
    if type(cutout) is np.ndarray and cutout.ndim == 2:
        return crop_centre(cutout, measure.crop)
    image = open_image(cutout)
    x, y = get_image_centre(image.shape)[0]
    return read_frame(image, x, y, measure)
