"""Rules that turn scores into a selection. ``score``, ``scan`` and the study all use these."""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysift.measures.base import Measure, Selection
from skysift.measures.selection.gaussian_mixture import Floats, Mixture, fit_mixture

#: A mixture in two dimensions has 11 parameters.
MIN_SOURCES = 20
CUT_FORMS = "top:10%, mixture, two-stage, threshold:2.5bits, threshold:300bytes or likelihood:0.2"
#: A group larger than this fraction of the sources is a population, not a tail.
_MAX_TAIL_FRACTION = 0.25
#: Components are distinct above this separation (Ashman, Bird & Zepf 1994).
_MIN_SEPARATION = 2.0
#: An upper component with a smaller fraction of its scores above the noise limit consists of noise.
_MIN_SIGNIFICANT_FRACTION = 0.1
#: The size of a gzip stream with no content.
_MIN_GZIP_BYTES = 20
_CUT_PATTERN = re.compile(r"(?P<kind>[^:]*):?(?P<number>.*?)(?:(?P<unit>%|bit|byte)s?)?")


class Cut(ABC):
    """A rule that selects the complex sources of a run."""

    def apply(self, complexity: ArrayLike, snr: ArrayLike, measure: Measure) -> Selection:
        """Select among sources that ``measure`` gave these scores and SNRs. NaN is never selected."""
        self.check_unit(measure)
        scores = np.asarray(complexity, float)
        is_finite = np.isfinite(scores)
        finite_snr = np.nan_to_num(np.asarray(snr, float)[is_finite], posinf=0.0)
        selection = self._select_finite(scores[is_finite], finite_snr, measure)
        is_complex = np.zeros(len(scores), np.bool_)
        is_complex[is_finite] = selection.is_complex
        return Selection(is_complex, selection.description)

    def check_unit(self, measure: Measure) -> None:  # noqa: B027 (most cuts have no unit)
        """Raise ValueError if the cut is in another unit than the scores of ``measure``."""

    @abstractmethod
    def _select_finite(self, scores: Floats, snr: Floats, measure: Measure) -> Selection: ...


@dataclass(frozen=True)
class ThresholdCut(Cut):
    """Select scores of ``level`` or more. Without a ``unit``, the level is in the measure's."""

    level: float
    unit: str | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.level):
            raise ValueError(f"the threshold must be a finite number, not {self.level}")

    def check_unit(self, measure: Measure) -> None:
        if self.unit not in (None, measure.unit):
            raise ValueError(
                f"`cut` is a threshold in {self.unit}s, but the {measure.name} measure scores in "
                f"{measure.unit}s: change `measure` or `cut`"
            )
        if self.unit is None and measure.unit == "byte" and 0 < self.level < _MIN_GZIP_BYTES:
            raise ValueError(
                f"`cut` is a threshold of {self.level:g}, but the {measure.name} measure scores in bytes, "
                f"and never below {_MIN_GZIP_BYTES}: if the threshold is in bits, change `measure`"
            )

    def _select_finite(self, scores: Floats, snr: Floats, measure: Measure) -> Selection:
        return Selection(scores >= self.level, f"complexity of {self.level:g} {measure.unit}s or more")


@dataclass(frozen=True)
class TopCut(Cut):
    """Select the highest ``fraction`` of scores. Equal scores that straddle the cut are all excluded."""

    fraction: float = 0.1

    def __post_init__(self) -> None:
        if not 0 < self.fraction <= 1:
            raise ValueError(f"the top fraction must be above 0% and at most 100%, not {self.fraction:.0%}")

    def _select_finite(self, scores: Floats, snr: Floats, measure: Measure) -> Selection:
        count = math.ceil(round(self.fraction * len(scores), 9))
        level = np.sort(scores)[-count - 1] if count < len(scores) else -np.inf
        detail = f" (complexity above {level:g} {measure.unit}s)" if np.isfinite(level) else ""
        return Selection(scores > level, f"the top {100 * self.fraction:g}% of scores{detail}")


@dataclass(frozen=True)
class _PopulationCut(Cut):
    """A cut that splits the sources into two populations.

    A mixture splits any sample, pure noise included. With ``require_evidence``, some scores must exceed
    the measure's noise limit, and two Gaussians must fit better than one. The published method has no
    such test.
    """

    require_evidence: bool = field(default=True, kw_only=True, repr=False)

    def _select_finite(self, scores: Floats, snr: Floats, measure: Measure) -> Selection:
        if error := _get_fit_error(scores):
            return _make_empty_selection(scores, error)
        if not self.require_evidence:
            return self._split(scores, snr)
        noise_limit = measure.estimate_noise_limit(scores)
        is_significant = scores >= noise_limit
        limit = f"{noise_limit:.4g} {measure.unit}s"
        if not is_significant.any():
            reason = f"no evidence of two populations, as noise alone can give scores up to {limit}"
            return _make_empty_selection(scores, f"{reason} and the highest is {scores.max():.4g}")
        if fit_mixture(scores[:, None]).compute_bic_gain(scores[:, None]) <= 0:
            reason = "no evidence of two populations, as one Gaussian fits the scores as well as two (by BIC)"
            return _make_empty_selection(scores, reason)
        selection = self._split(scores, snr)
        if (
            is_significant[selection.is_complex].sum()
            > _MIN_SIGNIFICANT_FRACTION * selection.is_complex.sum()
        ):
            return selection
        return Selection(is_significant, f"complexity of {limit} or more, as a mixture only split the noise")

    @abstractmethod
    def _split(self, scores: Floats, snr: Floats) -> Selection: ...


@dataclass(frozen=True)
class MixtureCut(_PopulationCut):
    """Fit two Gaussians to the scores, and select where the upper one has at least this ``posterior``."""

    posterior: float = 0.5

    def __post_init__(self) -> None:
        if not 0 < self.posterior < 1:
            raise ValueError(f"the likelihood must lie between 0 and 1, not {self.posterior:g}")

    def _split(self, scores: Floats, snr: Floats) -> Selection:
        points = scores[:, None]
        selected = _select_upper_component(fit_mixture(points), points, self.posterior)
        return Selection(selected, f"a two-component mixture on complexity, at posterior {self.posterior:g}")


@dataclass(frozen=True)
class TwoStageCut(_PopulationCut):
    """The paper's cut: one mixture on score and SNR removes the low tail, and a second splits the rest."""

    def _split(self, scores: Floats, snr: Floats) -> Selection:
        # Beside a very bright source the noise rounds to one 8-bit level, so the whole frame stays nonzero
        # and its SNR is an outlier. A few such frames would be fitted as a component of their own.
        lower, upper = np.percentile(snr, [25, 75])
        points = np.column_stack([scores, np.minimum(snr, upper + 1.5 * (upper - lower))])
        first_stage = fit_mixture(points)
        selected = _select_upper_component(first_stage, points)
        description = "a two-stage mixture on complexity and SNR"
        if _get_fit_error(scores[selected]) or _is_first_stage_sufficient(first_stage, ~selected, snr):
            return Selection(selected, f"{description}, settled by its first stage")
        selected[selected] = _select_upper_component(fit_mixture(points[selected]), points[selected])
        return Selection(selected, description)


def parse_cut(text: str) -> Cut:
    """Parse a cut as users write it.

    Examples
    --------
    >>> parse_cut("top:5%"), parse_cut("likelihood:0.2"), parse_cut("threshold:2.5 bits")
    (TopCut(fraction=0.05), MixtureCut(posterior=0.2), ThresholdCut(level=2.5, unit='bit'))
    """
    parts = _CUT_PATTERN.fullmatch("".join(text.lower().split()).replace("_", "-"))
    assert parts is not None  # Every group may be empty.
    try:
        number = float(parts["number"]) if parts["number"] else None
    except ValueError:
        raise ValueError(f"cut {text!r}: {parts['number']!r} is not a number; write {CUT_FORMS}") from None
    match parts["kind"], number, parts["unit"]:
        case "mixture", None, None:
            return MixtureCut()
        case "two-stage", None, None:
            return TwoStageCut()
        case "top", float(percentage), "%":
            return TopCut(percentage / 100)
        case "top", float(fraction), None if fraction < 1:
            return TopCut(fraction)
        case "threshold", float(level), (None | "bit" | "byte") as unit:
            return ThresholdCut(level, unit)
        case "likelihood", float(posterior), (None | "%") as unit:
            return MixtureCut(posterior / 100 if unit else posterior)
    raise ValueError(f"cut {text!r} is not understood: write {CUT_FORMS}")


def _select_upper_component(mixture: Mixture, points: Floats, posterior: float = 0.5) -> NDArray[np.bool_]:
    """Return which points belong to the upper of two fitted components.

    The wider Gaussian dominates both tails, so the posterior alone could select the lowest scores or drop
    the highest. Beyond the two means, the score decides.
    """
    scores, (lower_mean, upper_mean) = points[:, 0], mixture.score_means
    is_likely = (mixture.compute_posterior(points) >= posterior) & (scores > lower_mean)
    return is_likely | (scores >= scores[is_likely & (scores >= upper_mean)].min(initial=np.inf))


def _is_first_stage_sufficient(first_stage: Mixture, removed: NDArray[np.bool_], snr: Floats) -> bool:
    """Whether the first stage removed the simple sources themselves, rather than a low tail.

    A second stage would then split the complex sources. A tail is a small group, or one whose frames
    mostly smooth to zero, or one that is not distinct from the rest.
    """
    is_tail = removed.mean() < _MAX_TAIL_FRACTION or np.median(snr[removed]) == 0
    return not is_tail and first_stage.separation > _MIN_SEPARATION


def _get_fit_error(scores: Floats) -> str:
    """Return why no mixture can be fitted, or "" if one can."""
    if len(scores) < MIN_SOURCES:
        return f"too few sources to fit a mixture ({len(scores)}; it needs {MIN_SOURCES})"
    return "" if np.ptp(scores) else "every source has the same score"


def _make_empty_selection(scores: Floats, reason: str) -> Selection:
    return Selection(np.zeros(len(scores), np.bool_), f"nothing selected: {reason}")
