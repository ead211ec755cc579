"""The result of a study."""

import json
import shlex
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from skysift.array_types import Floats
from skysift.measures.base import Selection
from skysift.measures.gzip.frames import GzipParameters
from skysift.runs.calibration import Recommendation
from skysift.study.calibration import PercentileCurves, WindowCurves
from skysift.study.dataset import LabelledSet
from skysift.study.doubles import DoubleResults
from skysift.study.features import FeatureTable
from skysift.study.learning_curve import LearningCurve
from skysift.study.methods import MethodPerformance, PosteriorPerformance, PrevalenceResults
from skysift.study.rarity import RarityResults


class Evaluation(NamedTuple):
    """A labelled set, and what each method selected in it."""

    sources: LabelledSet
    features: FeatureTable
    selections: dict[str, Selection]


@dataclass(frozen=True)
class LabelCounts:
    """The file of a set's labels, and the size of each class."""

    origin: str
    complex: int
    simple: int


@dataclass(frozen=True)
class SetResults:
    """How every method performs on one labelled set. The fields are keys of ``study.json``."""

    labels: LabelCounts
    methods: dict[str, MethodPerformance]
    best_informedness: dict[str, float]
    likelihood: list[PosteriorPerformance]
    paper_share: PrevalenceResults
    learning_curve: LearningCurve


@dataclass(frozen=True)
class StudyRecord(SetResults):
    """The contents of ``study.json``. With a test set, the inherited fields describe that set."""

    format_version: int
    recommendation: Recommendation
    window: int
    window_range: tuple[int, int]
    percentile: float
    crop: int
    seed: int
    confidence: float
    calibration: WindowCurves
    percentile_sweep: list[PercentileCurves]
    doubles: DoubleResults
    rarity: RarityResults | None
    training: SetResults | None
    judged_on: Literal["training", "test"]
    notes: list[str]
    versions: dict[str, str]


@dataclass
class StudyResult:
    """What `~skysift.study.api.run_study` found.

    Attributes
    ----------
    parameters
        The calibrated ``window``, with its ``percentile`` and ``crop``.
    training, evaluation
        The first set, and the set that the methods were evaluated on, which may be the same.
    score_arguments
        The arguments of ``skysift score`` that read the evaluated cutouts as the study did.
    """

    parameters: GzipParameters
    record: StudyRecord = field(repr=False)
    training: Evaluation = field(repr=False)
    evaluation: Evaluation = field(repr=False)
    double_scores: Floats = field(repr=False)
    score_arguments: list[str] = field(repr=False)

    @cached_property
    def results(self) -> dict[str, Any]:
        """The contents of ``study.json`` as plain Python values, with None for NaN."""
        values = msgspec.to_builtins(self.record, enc_hook=lambda array: array.tolist())
        # Python's JSON encoder, unlike msgspec's, accepts the surrogates of an undecodable file name.
        results = json.loads(json.dumps(values), parse_constant=lambda name: None)
        return {key: value for key, value in results.items() if value is not None}

    def format_command(self, directory: Path) -> str:
        """Return the command that repeats the recommended method, for a study written to ``directory``."""
        calibration = ["--calibration", str(directory), "-o", "calibrated-run"]
        return shlex.join(["skysift", "score", *self.score_arguments, *calibration])
