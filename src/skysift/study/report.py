"""The study's page and the files of its figures."""

import base64
import io
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Row
from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from skysift.runs.calibration import FIGURES, REPORT
from skysift.study import figures
from skysift.study.learning_curve import LEARNERS
from skysift.study.methods import METHODS
from skysift.study.metrics import RATES
from skysift.study.results import StudyResult
from skysift.visualization.thumbnails import render_thumbnail, to_data_url

_MAX_CARDS = 8


class Card(NamedTuple):
    """One misclassified source, with its thumbnail as a data URL."""

    name: str
    score: str
    thumbnail: str


class ErrorGroup(NamedTuple):
    """A method's misses or false alarms: their number, and cards for the worst."""

    method: str
    kind: str
    source_count: int
    cards: list[Card]


def render_files(study: StudyResult, directory: Path) -> dict[str, bytes]:
    """Return the report and the PDFs, by their paths relative to ``directory``."""
    contents, figure_urls = {}, {}
    for name, plot_figure in figures.FIGURES.items():
        figure = plot_figure(study)
        figure_urls[name] = (
            "data:image/png;base64," + base64.b64encode(_render_figure(figure, "png")).decode()
        )
        contents[f"{FIGURES}/{name}.pdf"] = _render_figure(figure, "pdf", CreationDate=None)
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["rate"] = format_rate
    template = environment.from_string(
        files("skysift.study").joinpath("report.html").read_text(encoding="utf-8")
    )
    page = template.render(
        r=study.results,
        command=study.format_command(directory),
        figure_urls=figure_urls,
        error_groups=_collect_misclassifications(study),
        METHODS=METHODS,
        LEARNERS=LEARNERS,
        RATES=RATES,
    )
    return contents | {REPORT: page.encode(errors="replace")}


def format_rate(value: float | None) -> str:
    """Return a rate to two decimals, or a dash where it is undefined."""
    return "–" if value is None else f"{value:z.2f}".replace("-", "−")


def _render_figure(figure: Figure, file_format: str, **metadata: None) -> bytes:
    buffer = io.BytesIO()
    # Journals refuse Matplotlib's default Type 3 fonts.
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(buffer, format=file_format, dpi=150, metadata=metadata)
    return buffer.getvalue()


def _collect_misclassifications(study: StudyResult) -> list[ErrorGroup]:
    """Return the lowest-scoring misses and the highest-scoring false alarms of each automatic cut."""
    sources, features, selections = study.evaluation
    measures = {
        "gmm_snr": (features.get_gzip_scores(study.parameters.window).complexity, "{:.0f} bytes"),
        "structure": (features.structure, "{:.1f} bits"),
    }
    groups = []
    for method, (scores, template) in measures.items():
        is_wrong = selections[method].is_complex != features.truth
        for kind, in_class, sign in (("misses", features.truth, 1), ("false alarms", ~features.truth, -1)):
            rows = np.flatnonzero(is_wrong & in_class)
            worst = rows[np.argsort(sign * np.nan_to_num(scores[rows]), kind="stable")[:_MAX_CARDS]]
            cards = [
                Card(
                    sources.table["name"][row],
                    template.format(scores[row]) if np.isfinite(scores[row]) else "artefact or unscored",
                    _render_thumbnail(study, sources.table[row]),
                )
                for row in worst
            ]
            groups.append(ErrorGroup(METHODS[method].title, kind, len(rows), cards))
    return groups


def _render_thumbnail(study: StudyResult, source: Row) -> str:
    """Render a source with its surroundings, since missed emission often lies outside the frame."""
    reader = study.evaluation.sources.stamp_reader
    stamp = reader.read_stamp(source, with_map=False)
    min_width_pix = min(2 * study.parameters.crop, max(stamp.image.shape))
    if len(stamp.pixels) * stamp.step < min_width_pix:
        stamp = reader.read_stamp(source, width_pix=min_width_pix, with_map=False)
    return to_data_url(render_thumbnail(stamp, size=160))
