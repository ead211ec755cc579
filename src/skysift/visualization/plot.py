"""A candidate and its map of bits, as a Matplotlib figure."""

from typing import Any

import numpy as np
from astropy.table import Row
lazy from matplotlib import pyplot
lazy from matplotlib.colors import FuncNorm, ListedColormap
lazy from matplotlib.figure import Figure
lazy from matplotlib.patches import Ellipse

from skysift.errors import SkysiftError
from skysift.visualization import thumbnails
from skysift.visualization.contours import choose_contour_levels, trace_outline
from skysift.visualization.overlays import OverlaySet, OverlayStamp
from skysift.visualization.stamp_reader import Stamp, StampReader

_MAX_OVERLAY_PANELS = 4
_AXIS_NAMES = {
    "RA--": "Right ascension",
    "DEC-": "Declination",
    "GLON": "Galactic longitude",
    "GLAT": "Galactic latitude",
}


def plot(row: Row, *, width_pix: int | None = None, stretch: str = "asinh", overlay: Any = None) -> Figure:
    """Draw a candidate, with its outline, beside its map of bits, on sky axes if its image has a WCS.

    Parameters
    ----------
    row
        One row of a table from `skysift.scan` or `skysift.score`, or of a run.
    width_pix
        The width of the view in the image's pixels. By default it fits the candidate.
    stretch
        ``"asinh"``, ``"linear"``, ``"log"`` or ``"faint"``.
    overlay
        An optical, infrared or other image with a WCS, a directory of them, or a list. Each that covers the
        candidate, up to four, adds a panel with the radio contours. It is an error if none does.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook shows it; in a script, call its ``savefig`` or ``matplotlib.pyplot.show``.
    """
    if not isinstance(row, Row):
        raise SkysiftError("plot takes one row of a table of candidates, such as table[0]")
    if stretch not in thumbnails.STRETCHES:
        raise SkysiftError(f"unknown stretch {stretch!r}: choose from {', '.join(thumbnails.STRETCHES)}")
    stamp = StampReader.from_table(row.table).read_stamp(row, width_pix=width_pix, frame_object=True)
    unit = f"{unit}s" if (unit := row.table["complexity"].unit) else ""
    sky_stretch = thumbnails.choose_stamp_stretch(stamp, stretch)
    panels = [(stamp.pixels, sky_stretch, thumbnails.SKY_COLOURS, stamp.image.unit)]
    if stamp.bits is not None:
        panels.append(
            (stamp.bits, thumbnails.choose_score_stretch(stamp.bits), thumbnails.SCORE_COLOURS, unit)
        )

    overlay_stamps = [] if overlay is None else _reproject_overlays(OverlaySet(overlay), stamp, row["name"])
    column_count = len(panels) + len(overlay_stamps)

    figure = pyplot.figure(figsize=(6 * column_count, 4.4), layout="none")
    for index, panel in enumerate(panels):
        _draw_panel(_add_axes(figure, stamp, column_count, index), stamp, *panel)
    for index, overlay_stamp in enumerate(overlay_stamps, len(panels)):
        _draw_overlay_panel(_add_axes(figure, stamp, column_count, index), stamp, overlay_stamp, stretch)
    # A dollar sign in a name must not start mathtext.
    figure.suptitle(
        f"{row['name']}: rank {row['rank']}, complexity {row['complexity']:.1f} {unit}", parse_math=False
    )
    return figure


def _reproject_overlays(overlays: OverlaySet, stamp: Stamp, candidate_name: str) -> list[OverlayStamp]:
    if not (covering := overlays.find_covering(stamp)):
        cause = "" if stamp.image.sky else ", because its own image has no sky coordinates"
        raise SkysiftError(f"no image in `overlay` covers {candidate_name}{cause}")
    return [overlay.reproject_onto(stamp) for overlay in covering[:_MAX_OVERLAY_PANELS]]


def _draw_overlay_panel(axes: Any, stamp: Stamp, overlay: OverlayStamp, stretch_name: str) -> None:
    stretch = thumbnails.choose_stretch(overlay.pixels, name=stretch_name)
    _draw_panel(axes, stamp, overlay.pixels, stretch, thumbnails.OVERLAY_COLOURS, overlay.unit)
    axes.text(
        0.03,
        0.97,
        overlay.name,
        color="white",
        size=8,
        va="top",
        transform=axes.transAxes,
        parse_math=False,
        clip_on=True,
    )
    if len(stamp.pixels) > 1 and (levels := choose_contour_levels(stamp)).size:
        offsets = stamp.step * np.arange(len(stamp.pixels))
        axes.contour(
            stamp.x0 + offsets,
            stamp.y0 + offsets,
            stamp.pixels,
            levels,
            colors=thumbnails.CONTOUR_COLOUR,
            linewidths=0.8,
            linestyles="solid",
        )


def _add_axes(figure: Figure, stamp: Stamp, column_count: int, index: int) -> Any:
    # Positioned explicitly, because Matplotlib's layout engines mismeasure the labels of sky axes.
    box = ((index + 0.2) / column_count, 0.13, 0.56 / column_count, 0.77)
    if stamp.image.sky is None:
        return figure.add_axes(box, xlabel="x (pixels)", ylabel="y (pixels)")
    axes: Any = figure.add_axes(box, projection=stamp.image.sky.wcs)
    for coordinate in axes.coords:
        coordinate.set_ticklabel(exclude_overlapping=True)
        coordinate.set_axislabel(
            _AXIS_NAMES.get(stamp.image.sky.wcs.wcs.ctype[coordinate.coord_index][:4], "")
        )
    return axes


def _draw_panel(
    axes: Any, stamp: Stamp, values: Any, stretch: thumbnails.Stretch, colours: Any, label: str
) -> None:
    # The axes are in the whole image's pixels, so that its own WCS applies and users can overplot.
    width = len(stamp.pixels) * stamp.step
    left, first = stamp.x0 - stamp.step / 2, stamp.y0 - stamp.step / 2
    bottom, top = (first, first + width) if stamp.image.origin == "lower" else (first + width, first)
    colormap = ListedColormap(colours[:-1] / 255).with_extremes(bad=colours[-1] / 255)
    norm = FuncNorm((stretch.__call__, stretch.invert), vmin=stretch.low, vmax=stretch.high)
    mappable = axes.imshow(
        values, cmap=colormap, norm=norm, origin=stamp.image.origin, extent=(left, left + width, bottom, top)
    )
    ticks = stretch.invert(np.linspace(0, 1, 6))
    bar = axes.figure.colorbar(mappable, cax=axes.inset_axes((1.04, 0, 0.04, 1)), ticks=ticks, format="%.3g")
    bar.set_label(label, parse_math=False)
    for line in trace_outline(stamp):
        x, y = left + line[:, 0] * width, top + line[:, 1] * (bottom - top)
        axes.plot(x, y, color=thumbnails.OUTLINE_COLOUR, linewidth=0.8, scalex=False, scaley=False)
    if stamp.beam is not None:
        major, minor, angle = stamp.beam
        inset = 0.05 + major / width / 2
        axes.add_patch(
            Ellipse(
                (left + inset * width, bottom + inset * (top - bottom)),
                major,
                minor,
                angle=angle,
                color=thumbnails.BEAM_COLOUR,
            )
        )
