"""Two-component Gaussian mixtures, fitted deterministically with scikit-learn."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.mixture import GaussianMixture

type Floats = NDArray[np.float64]
#: A dataclass evaluates its annotations, which would trigger the lazy import. An alias defers it.
type FittedModel = GaussianMixture

#: Added to each component's variance, as a fraction of the sample's. Scores are often tied, as when
#: smoothing zeroes many frames, and a component would otherwise collapse on to the tied value.
VARIANCE_FLOOR = 0.01
#: Larger samples are subsampled to this many points, evenly by rank.
_MAX_POINTS = 20_000
#: The fit is initialised from a split at each of these quantiles; the highest likelihood is kept.
_INITIAL_QUANTILES = (0.2, 0.5, 0.9)
_MAX_ITERATIONS = 300
_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Mixture:
    """A fitted mixture. The upper component is the one with the higher mean in the first dimension.

    Attributes
    ----------
    model
        Fitted to the points divided by ``scale``.
    scale
        The standard deviation of each dimension, or 1 where that is 0.
    """

    model: FittedModel
    scale: Floats

    @property
    def score_means(self) -> Floats:
        """The lower and the upper component's mean in the first dimension."""
        return np.sort(self.model.means_[:, 0]) * self.scale[0]

    @property
    def separation(self) -> float:
        """Ashman's D: the distance between the means in the first dimension, in standard deviations."""
        return float(np.ptp(self.model.means_[:, 0]) / np.sqrt(self.model.covariances_[:, 0, 0].mean()))

    def compute_posterior(self, points: Floats) -> Floats:
        """Return the probability that each of ``(n, d)`` points belongs to the upper component."""
        return self.model.predict_proba(points / self.scale)[:, self.model.means_[:, 0].argmax()]

    def compute_bic_gain(self, points: Floats) -> float:
        """Return the BIC of one Gaussian minus the mixture's, on ``(n, 1)`` points. Positive favours two."""
        scaled, count = points / self.scale, len(points)
        single_bic = count * (np.log(2 * np.pi * scaled.var()) + 1) + 2 * np.log(count)
        return float(single_bic - self.model.bic(scaled))


def fit_mixture(points: Floats) -> Mixture:
    """Fit two Gaussians to ``(n, d)`` points. The result does not depend on their order."""
    points = points[np.lexsort(points.T[::-1])]
    points = points[np.linspace(0, len(points) - 1, min(len(points), _MAX_POINTS)).round().astype(int)]
    scale = np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1.0)
    models = [_fit_from_split(points / scale, quantile) for quantile in _INITIAL_QUANTILES]
    return Mixture(max(models, key=lambda model: model.lower_bound_), scale)


def _fit_from_split(sorted_points: Floats, quantile: float) -> GaussianMixture:
    """Run expectation-maximisation from the points below and above ``quantile``."""
    count, dimension_count = sorted_points.shape
    groups = np.split(sorted_points, [int(np.ceil(quantile * (count - 1)))])
    floor = VARIANCE_FLOOR * np.eye(dimension_count)
    model = GaussianMixture(
        2,
        tol=_TOLERANCE,
        reg_covar=VARIANCE_FLOOR,
        max_iter=_MAX_ITERATIONS,
        weights_init=[len(group) / count for group in groups],
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=np.linalg.inv([np.cov(group.T, bias=True) + floor for group in groups]),
    )
    # The likelihood is flat where the components overlap, so further iterations change little.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(sorted_points)
