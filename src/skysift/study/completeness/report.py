"""The fraction of injected sources that were recovered, as tables and a plot."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from astropy.table import Table
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skysift.io.atomic import write_atomically
from skysift.runs.exports.tables import write_csv
from skysift.study.completeness.accuracy import compute_accuracy
from skysift.study.metrics import CONFIDENCE, compute_wilson_interval

CELL = ("kind", "size_beams", "surface_brightness")
SUMMARY_FILE, TRIALS_FILE, PLOT_FILE = "completeness.csv", "planted.csv", "completeness.png"
ACCURACY_FILE = "accuracy.csv"
FILES = (SUMMARY_FILE, TRIALS_FILE, ACCURACY_FILE, PLOT_FILE, "completeness.pdf")


def shares(trials: Table, by: Sequence[str] = CELL) -> Table:
    """Return the fraction recovered, with its interval, for each combination of the columns ``by``."""
    rows = []
    for group in trials.group_by(list(by)).groups:
        count, recovered_count = len(group), int(group["recovered"].sum())
        interval = compute_wilson_interval(recovered_count, count - recovered_count)
        rows.append(
            (*(group[name][0] for name in by), count, recovered_count, recovered_count / count, *interval)
        )
    return Table(rows=rows, names=(*by, "planted", "recovered", "share", "share_low", "share_high"))


def format_summary(trials: Table) -> Iterator[str]:
    """Yield the fraction recovered at each surface brightness, by shape and then by size."""
    levels = np.unique(trials["surface_brightness"])
    yield f"{'Brightness / noise':<20}" + "".join(f"{level:>7g}" for level in levels)
    for pool, column, template in (
        (trials, "kind", "{}"),
        (_select_extended(trials), "size_beams", "{:g} beams"),
    ):
        for value in np.unique(pool[column]):
            subset = pool[pool[column] == value]
            cells = (subset["recovered"][subset["surface_brightness"] == level] for level in levels)
            yield f"  {template.format(value):<18}" + "".join(
                f"{c.mean():>7.0%}" if len(c) else f"{'-':>7}" for c in cells
            )


def _select_extended(trials: Table) -> Table:
    """A point should not be recovered, so pooled fractions exclude points."""
    return trials[trials["kind"] != "point"]


def write_report(trials: Table, directory: Path, title: str) -> None:
    """Write `FILES`."""
    directory.mkdir(parents=True, exist_ok=True)
    tables = {SUMMARY_FILE: shares(trials), TRIALS_FILE: trials, ACCURACY_FILE: compute_accuracy(trials)}
    figure = plot_completeness(trials, title)
    for name in FILES:
        with write_atomically(directory / name) as temporary:
            if name in tables:
                write_csv(tables[name], temporary)
            else:
                figure.savefig(temporary, dpi=110)


def plot_completeness(trials: Table, title: str) -> Figure:
    """Plot the recovered fraction against surface brightness, by shape and size."""
    panels = {str(kind): trials[trials["kind"] == kind] for kind in np.unique(trials["kind"])}
    if len(panels.keys() - {"point"}) > 1:
        panels["all extended shapes"] = _select_extended(trials)
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(3.3 * columns + 2.4, 2.8 * rows + 1), layout="constrained")
    for index, (name, subset) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, index, title=name)
        _draw_panel(axes, shares(subset, CELL[1:]), trials)
    figure.legend(*axes.get_legend_handles_labels(), title="Size", loc="outside right center")
    figure.suptitle(title, parse_math=False, wrap=True, size="medium")
    figure.supxlabel("Surface brightness within the half-light contour, over the local noise", size="medium")
    figure.supylabel(f"Fraction recovered, with {CONFIDENCE:.0%} interval", size="medium")
    return figure


def _draw_panel(axes: Axes, cells: Table, trials: Table) -> None:
    sizes, levels = np.unique(trials["size_beams"]), np.unique(trials["surface_brightness"])
    for index, size in enumerate(sizes):
        line = cells[cells["size_beams"] == size]
        # Lines are offset, or those at 0 and at 1 would hide each other.
        x = line["surface_brightness"] * 1.05 ** (index - (len(sizes) - 1) / 2)
        colour = colormaps["viridis"](0.85 * index / max(len(sizes) - 1, 1))
        label = _format_size_label(trials[trials["size_beams"] == size])
        axes.vlines(x, line["share_low"], line["share_high"], color=colour, alpha=0.4, linewidth=1)
        axes.plot(x, line["share"], "o-", color=colour, markersize=4, label=label)
    axes.set(xscale="log", xlim=(levels[0] / 1.3, levels[-1] * 1.3), ylim=(-0.03, 1.03))
    axes.set_xticks(levels, [f"{level:g}" for level in levels])
    axes.minorticks_off()
    axes.grid(axis="y", alpha=0.3)


def _format_size_label(trials: Table) -> str:
    """Return one size in beams, and in arcseconds if known: a range, where the mosaics' beams differ."""
    label, arcsec = f"{trials['size_beams'][0]:g} beams", np.asarray(trials["size_arcsec"])
    if not np.isfinite(arcsec).all():
        return label
    limits = dict.fromkeys(f"{float(f'{value:.3g}'):g}″" for value in (arcsec.min(), arcsec.max()))
    return f"{label} ({' to '.join(limits)})"
