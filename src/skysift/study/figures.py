"""The study's figures. None of this touches pyplot, so a user's backend and open figures are left alone."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray

from skysift.array_types import Floats
from skysift.study.calibration import WindowCurves
from skysift.study.features import smooth_frame
from skysift.study.learning_curve import LEARNERS, LearningCurve
from skysift.study.results import SetResults, StudyResult

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {"simple": "#0072b2", "complex": "#d55e00", "double": "#009e73"}
_LEARNER_STYLES = {
    "gzip": ("#d55e00", "o"),
    "structure": ("#000000", "s"),
    "logistic": ("#0072b2", "^"),
    "svm": ("#009e73", "v"),
}
_GZIP_AXIS_LABEL = "Apparent complexity (bytes)"


def plot_smoothing(study: StudyResult) -> Figure:
    """A typical simple and a typical complex source under growing windows."""
    sources, features, _ = study.training
    widest = features.gzip.shape[1]
    windows = sorted(
        {1, study.parameters.window, *np.ceil(widest * np.array([0.1, 0.2, 0.4, 0.6])).astype(int).tolist()}
    )
    figure, axes = _make_figure(2, len(windows), size=(1.35 * len(windows) + 0.3, 3.3))
    for panels, (name, in_class) in zip(axes, _get_class_masks(features.truth), strict=True):
        curves = features.gzip[in_class]
        row = np.flatnonzero(in_class)[abs(curves - np.median(curves, axis=0)).sum(axis=1).argmin()]
        origin = sources.stamp_reader.open_image(sources.table["file"][row]).origin
        for panel, window in zip(panels, windows, strict=True):
            smoothed = smooth_frame(sources.frames[row], replace(study.parameters, window=window))
            panel.imshow(
                smoothed,
                cmap="gray_r",
                vmin=0,
                vmax=max(1, smoothed.max()),
                origin=origin,
                interpolation="none",
            )
            panel.set(xticks=[], yticks=[], xlabel=f"{features.gzip[row, window - 1]:.0f} bytes")
        panels[0].set_ylabel(name.capitalize())
    for panel, window in zip(axes[0], windows, strict=True):
        panel.set_title(
            f"Window {window}", size=10, weight="bold" if window == study.parameters.window else "normal"
        )
    return figure


def plot_calibration(study: StudyResult) -> Figure:
    """Each class's mean score, with its standard error, and the gap between them."""
    figure, ((means, gaps),) = _make_figure(1, 2, size=(8, 3.2))
    curves, (low, high) = study.record.calibration, study.record.window_range
    windows = _draw_means(means, curves)
    means.set_ylabel("Mean score (bytes)")
    means.legend(frameon=False)
    gaps.plot(windows, curves.complex_mean - curves.simple_mean, ".-", color="black")
    gaps.axhline(0, color="grey", linewidth=0.6)
    gaps.set_ylabel("Complex minus simple (bytes)")
    for panel in (means, gaps):
        panel.axvspan(low - 0.5, high + 0.5, color="0.9", zorder=0)
        panel.set_xlabel("Window (pixels)")
    return figure


def plot_percentiles(study: StudyResult) -> Figure:
    """The same means when the pixels below other percentiles are set to zero."""
    figure, axes = _make_figure(2, 3, size=(8, 4.8), sharex=True, sharey=True)
    for panel, curves in zip(axes.flat, study.record.percentile_sweep, strict=True):
        _draw_means(panel, curves)
        panel.set_title(f"Percentile {curves.percentile}", size=10)
    axes[0, -1].legend(frameon=False)
    figure.supxlabel("Window (pixels)", size=10)
    figure.supylabel("Mean score (bytes)", size=10)
    return figure


def plot_histograms(study: StudyResult) -> Figure:
    """Each class's scores: at the calibrated window, with no smoothing, and by the structure measure."""
    figure, (axes,) = _make_figure(1, 3, size=(9, 3))
    features = study.evaluation.features
    bits = np.log10(1 + np.fmax(features.structure, 0))
    panels = (
        (
            features.gzip[:, study.parameters.window - 1],
            _GZIP_AXIS_LABEL,
            f"gzip, window {study.parameters.window}",
        ),
        (features.gzip[:, 0], _GZIP_AXIS_LABEL, "gzip, no smoothing"),
        (bits, "log$_{10}$(1 + bits)", "structure"),
    )
    for panel, (scores, label, title) in zip(axes, panels, strict=True):
        edges = np.histogram_bin_edges(scores, int(np.clip(np.sqrt(len(scores)), 10, 40)))
        for name, in_class in _get_class_masks(features.truth):
            panel.hist(
                scores[in_class],
                edges.tolist(),
                histtype="stepfilled",
                alpha=0.55,
                color=_COLOURS[name],
                label=name,
            )
        panel.set_xlabel(label)
        panel.set_title(title, size=10)
    axes[0].set_ylabel("Sources")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def plot_snr(study: StudyResult) -> Figure:
    """Score against the smoothed frame's mean over its standard deviation."""
    figure, ((panel,),) = _make_figure(1, 1, size=(6, 4))
    features, column = study.evaluation.features, study.parameters.window - 1
    is_selected = study.evaluation.selections["gmm_snr"].is_complex
    for name, in_class in _get_class_masks(features.truth):
        for selected in (False, True):
            rows, colour = in_class & (is_selected == selected), _COLOURS[name]
            label = f"{name}, {'selected' if selected else 'not selected'}"
            panel.scatter(
                features.gzip_snr[rows, column],
                features.gzip[rows, column],
                s=14,
                linewidths=0.7,
                edgecolors=colour,
                facecolors=colour if selected else "none",
                alpha=0.7,
                label=label,
            )
    if features.gzip_snr[:, column].max() > 1:
        # Logarithmic beyond the bulk, so that a few very bright sources do not compress it.
        panel.set_xscale("symlog", linthresh=0.4, linscale=3)
        panel.set_xticks([0, 0.1, 0.2, 0.3, 0.4, 1, 3, 10], ["0", "0.1", "0.2", "0.3", "0.4", "1", "3", "10"])
        panel.set_xlim(left=-0.015)
    panel.set(xlabel="SNR", ylabel=_GZIP_AXIS_LABEL)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def plot_doubles(study: StudyResult) -> Figure:
    """Simple sources, pairs of them, and real complex sources. Boxes hold the middle half."""
    figure, ((panel,),) = _make_figure(1, 1, size=(6, 3.6))
    features = study.training.features
    scores, truth = features.get_gzip_scores(study.parameters.window).complexity, features.truth
    groups = {"simple": scores[~truth], "double": study.double_scores, "complex": scores[truth]}
    jitter = np.random.default_rng(0)
    for position, (name, group) in enumerate(groups.items(), 1):
        panel.scatter(
            position + jitter.uniform(-0.22, 0.22, len(group)),
            group,
            s=6,
            color=_COLOURS[name],
            alpha=0.4,
            linewidths=0,
        )
    labels = ["Simple", "Synthetic doubles", "Complex"]
    panel.boxplot(
        list(groups.values()),
        tick_labels=labels,
        widths=0.55,
        showfliers=False,
        medianprops={"color": "black"},
    )
    panel.set_ylabel(_GZIP_AXIS_LABEL)
    return figure


def plot_learning_curve(study: StudyResult) -> Figure:
    """Mean informedness on unseen sources against the number of labels. Bands hold 95% of the repeats."""
    results = study.record
    parts: dict[str, SetResults] = {"Rest of the labelled set": results}
    if results.training:
        parts = {"Rest of the training set": results.training, "Test set": results}
    figure, (axes,) = _make_figure(1, len(parts), size=(2 + 4 * len(parts), 4.2), sharey=True)
    for panel, (title, part) in zip(axes, parts.items(), strict=True):
        lines = _draw_learning(panel, part.learning_curve, part.methods["structure"].informedness)
        panel.set_title(title, size=10)
    axes[0].set_ylabel("Informedness")
    figure.legend(handles=lines, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure


#: Each figure's file name and what draws it.
FIGURES: dict[str, Callable[[StudyResult], Figure]] = {
    "smoothing": plot_smoothing,
    "calibration": plot_calibration,
    "percentiles": plot_percentiles,
    "histograms": plot_histograms,
    "snr": plot_snr,
    "doubles": plot_doubles,
    "learning": plot_learning_curve,
}


def _make_figure(rows: int, columns: int, *, size: tuple[float, float], **shared: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def _get_class_masks(truth: NDArray[np.bool_]) -> tuple[tuple[str, NDArray[np.bool_]], ...]:
    return ("simple", ~truth), ("complex", truth)


def _draw_means(panel: Axes, curves: WindowCurves) -> Floats:
    windows = np.arange(1.0, len(curves.simple_mean) + 1)
    for name, style, mean, error in (
        ("complex", "-", curves.complex_mean, curves.complex_error),
        ("simple", "--", curves.simple_mean, curves.simple_error),
    ):
        panel.plot(windows, mean, style, color=_COLOURS[name], label=name)
        panel.fill_between(windows, mean - error, mean + error, color=_COLOURS[name], alpha=0.25, linewidth=0)
    return windows


def _draw_learning(panel: Axes, curve: LearningCurve, unlabelled: float) -> list[Line2D]:
    lines, sizes = [], curve.complex
    for name, learner in curve.methods.items():
        colour, marker = _LEARNER_STYLES[name]
        lines += panel.plot(
            sizes, learner.informedness, color=colour, marker=marker, markersize=4, label=LEARNERS[name]
        )
        panel.fill_between(sizes, *np.transpose(learner.intervals), color=colour, alpha=0.1, linewidth=0)
    lines.append(panel.axhline(unlabelled, color="black", linestyle=":", label="structure, no labels"))
    panel.set(xscale="log", xlabel="Labelled complex sources")
    panel.set_xticks(sizes, map(str, sizes))
    panel.xaxis.set_minor_locator(NullLocator())
    return lines
