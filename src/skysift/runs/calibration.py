"""The settings that a study passes on to later searches."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from skysift.errors import SkysiftError
from skysift.measures import make_measure
from skysift.search.settings import SettingKeywords, make_settings

STUDY_FILE = "study.json"
REPORT, FIGURES = "report.html", "figures"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Recommendation:
    """A study's best ``method``, as a ``measure`` and a ``cut``. None is the measure's automatic cut."""

    method: str
    measure: str
    cut: str | None


@dataclass(frozen=True)
class Calibration:
    """The gzip measure's calibrated settings, and the best method.

    A ``study.json`` with no recommendation calibrates the gzip measure with its automatic cut.
    """

    window: int
    percentile: int | float
    crop: int
    recommendation: Recommendation = Recommendation("gmm_snr", "gzip", None)

    def get_search_options(self, measure: str | None = None) -> SettingKeywords:
        """Return keywords for `skysift.scan`, with the recommended measure unless ``measure`` is another."""
        measure = measure or self.recommendation.measure
        if measure not in ("gzip", self.recommendation.measure):
            raise SkysiftError(f"`calibration` calibrates the gzip measure, not {measure}")
        cut = self.recommendation.cut if measure == self.recommendation.measure else None
        options: SettingKeywords = {"measure": measure, "cut": cut}
        if measure == "gzip":
            options |= {"window": self.window, "percentile": self.percentile, "crop": self.crop}
        return options


def read_calibration(directory: str | os.PathLike[str]) -> Calibration:
    """Read the calibration in a study's directory, or in its ``study.json``."""
    path = Path(directory) if Path(directory).is_file() else Path(directory) / STUDY_FILE
    if not path.is_file():
        raise SkysiftError(
            f"{directory}: has no {STUDY_FILE}; a calibration is the output of `skysift study`"
        )
    try:
        study = json.loads(path.read_text(encoding="utf-8-sig"))
        if study["format_version"] > FORMAT_VERSION:
            raise ValueError("a later skysift wrote it")
        calibration = msgspec.convert(study, Calibration)
        make_measure(
            "gzip", window=calibration.window, percentile=calibration.percentile, crop=calibration.crop
        )
        make_settings(measure=calibration.recommendation.measure, cut=calibration.recommendation.cut)
    except KeyError as error:
        raise SkysiftError(f"{path}: not a calibration: it has no {error}") from None
    except (ValueError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise SkysiftError(f"{path}: cannot be used as a calibration: {error}") from None
    return calibration
