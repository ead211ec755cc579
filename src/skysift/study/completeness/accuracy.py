"""The bias and scatter of the fluxes and sizes that a search measures for injected sources."""

from collections.abc import Iterator, Sequence

import numpy as np
from astropy.stats import mad_std
from astropy.table import Table
from numpy.typing import NDArray

from skysift.study.completeness.matching import Outcome

QUANTITIES = ("flux", "size")
#: A scatter needs at least this many sources.
MIN_SCATTER_COUNT = 3


def compute_accuracy(trials: Table, by: Sequence[str] = ("kind", "surface_brightness")) -> Table:
    """Return the errors of the sources that were recovered, for each combination of the columns ``by``.

    A source's error is its measured value over its true value, less 1. ``flux_bias`` and ``size_bias`` are
    the median error, and ``flux_scatter`` and ``size_scatter`` its robust standard deviation. ``listed``
    counts the sources below the cut too.
    """
    rows = []
    for group in trials.group_by(list(by)).groups:
        recovered = group[group["outcome"] == Outcome.RECOVERED.value]
        listed_count = len(recovered) + np.count_nonzero(group["outcome"] == Outcome.BELOW_CUT.value)
        # A point has no size, whatever the cell of the grid that it belongs to.
        errors = (
            recovered["measured_flux"].value / recovered["flux"].value - 1,
            (recovered["measured_size"].value / recovered["size"].value - 1)[recovered["kind"] != "point"],
        )
        statistics = [value for values in errors for value in _compute_bias_and_scatter(values)]
        rows.append((*(group[name][0] for name in by), len(group), listed_count, len(recovered), *statistics))
    names = [f"{quantity}_{statistic}" for quantity in QUANTITIES for statistic in ("bias", "scatter")]
    return Table(rows=rows, names=(*by, "planted", "listed", "recovered", *names))


def _compute_bias_and_scatter(errors: NDArray[np.float64]) -> tuple[float, float]:
    errors = errors[np.isfinite(errors)]
    return (
        float(np.median(errors)) if len(errors) else np.nan,
        float(mad_std(errors)) if len(errors) >= MIN_SCATTER_COUNT else np.nan,
    )


def format_accuracy(trials: Table) -> Iterator[str]:
    """Yield the bias and scatter of each quantity at each surface brightness, by shape."""
    accuracy, levels = compute_accuracy(trials), np.unique(trials["surface_brightness"])
    for quantity in QUANTITIES:
        if np.isnan(accuracy[f"{quantity}_bias"]).all():
            continue
        yield f"{quantity.capitalize() + ' bias (scatter)':<20}" + "".join(
            f"{level:>12g}" for level in levels
        )
        for group in accuracy.group_by("kind").groups:
            cells = {
                row["surface_brightness"]: _format_cell(row[f"{quantity}_bias"], row[f"{quantity}_scatter"])
                for row in group
            }
            yield f"  {group['kind'][0]:<18}" + "".join(f"{cells.get(level, '-'):>12}" for level in levels)


def _format_cell(bias: float, scatter: float) -> str:
    if np.isnan(bias):
        return "-"
    return f"{bias:+z.0%}" + ("" if np.isnan(scatter) else f" ({scatter:.0%})")
