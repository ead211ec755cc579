"""A candidate's thumbnails as JSON: data URLs, with the paths that the page draws over them."""

from typing import Any, NamedTuple

import numpy as np
from astropy.table import Row
from numpy.typing import NDArray

from skysift.errors import SkysiftError
from skysift.review.serialisation import JsonObject
from skysift.visualization import thumbnails
from skysift.visualization.contours import choose_contour_levels, trace_contours, trace_outline
from skysift.visualization.stamp_reader import Stamp, StampReader
lazy from skysift.visualization.overlays import OverlaySet

_MIN_ZOOMED_WIDTH_PIX = 8


class Viewport(NamedTuple):
    """A magnification, and an offset to the right and downwards in widths of the unzoomed view."""

    zoom: float = 1.0
    pan_x: float = 0.0
    pan_y: float = 0.0


_DEFAULT_VIEWPORT = Viewport()


class OverlayChoice(NamedTuple):
    """Of the ``overlays`` that cover a candidate, the one with this ``number`` from 1, or else the last."""

    overlays: OverlaySet
    number: int


def serialise_thumbnails(
    stamp_reader: StampReader,
    row: Row,
    stretch_name: str = "asinh",
    viewport: Viewport = _DEFAULT_VIEWPORT,
    overlay: OverlayChoice | None = None,
) -> JsonObject:
    """Return a candidate's two thumbnails, with the outline, scale bar and beam that the page draws."""
    # The stretches come from the default view: a zoomed one may contain no empty sky to estimate them from.
    reference = stamp_reader.read_stamp(row, frame_object=True)
    stamp = (
        reference if viewport == _DEFAULT_VIEWPORT else _read_viewport(stamp_reader, row, reference, viewport)
    )
    sky_stretch = thumbnails.choose_stamp_stretch(reference, stretch_name)
    score_figure = None
    if stamp.bits is not None and reference.bits is not None:
        score_stretch = thumbnails.choose_score_stretch(reference.bits)
        score_figure = _serialise_figure(
            stamp.bits, score_stretch, thumbnails.SCORE_COLOURS, stamp.image.origin, ""
        )
    return {
        "sky": _serialise_figure(
            stamp.pixels, sky_stretch, thumbnails.SKY_COLOURS, stamp.image.origin, stamp.image.unit
        ),
        "map": score_figure,
        "overlay": _serialise_overlay(overlay, stamp, reference, stretch_name) if overlay else None,
        "outline": _format_svg_path(trace_outline(stamp)),
        "bar": thumbnails.compute_scale_bar(stamp)._asdict(),
        "beam": thumbnails.compute_beam_ellipse(stamp),
    }


def serialise_outlined_stamp(stamp: Stamp) -> JsonObject:
    """Return a stamp's figure with its outline."""
    stretch, image = thumbnails.choose_stamp_stretch(stamp, "asinh"), stamp.image
    figure = _serialise_figure(stamp.pixels, stretch, thumbnails.SKY_COLOURS, image.origin, image.unit)
    return figure | {"outline": _format_svg_path(trace_outline(stamp))}


def _serialise_overlay(
    choice: OverlayChoice, stamp: Stamp, reference: Stamp, stretch_name: str
) -> JsonObject:
    """Return an overlay's figure, and the radio contours as an SVG path in a square of side 100."""
    try:
        if not (covering := choice.overlays.find_covering(reference)):
            return {"count": 0, "caption": "No overlay covers this candidate"}
        number = min(choice.number, len(covering))
        pixels, name, unit = covering[number - 1].reproject_onto(reference)
        stretch = thumbnails.choose_stretch(pixels, name=stretch_name)
        if stamp is not reference:
            pixels = covering[number - 1].reproject_onto(stamp).pixels
    except (SkysiftError, OSError) as error:  # The radio image can still be shown.
        return {"count": 0, "caption": f"No overlay: {error}"}
    lines = trace_contours(stamp, choose_contour_levels(reference))
    return {
        "count": len(covering),
        "caption": name + f" ({number} of {len(covering)})" * (len(covering) > 1),
        "figure": _serialise_figure(pixels, stretch, thumbnails.OVERLAY_COLOURS, stamp.image.origin, unit),
        "contours": _format_svg_path(lines),
    }


def _format_svg_path(lines: list[NDArray[np.float64]]) -> str:
    """Return polylines in a unit square as a path in a square of side 100."""
    return "".join("M" + ("%.4g,%.4g " * len(line)) % tuple((100 * line).ravel().tolist()) for line in lines)


def _read_viewport(stamp_reader: StampReader, row: Row, reference: Stamp, viewport: Viewport) -> Stamp:
    width_pix = len(reference.pixels) * reference.step
    y_sign = -1 if reference.image.origin == "lower" else 1
    half_pix = (width_pix - reference.step) / 2
    centre = {
        "x": reference.x0 + half_pix + viewport.pan_x * width_pix,
        "y": reference.y0 + half_pix + y_sign * viewport.pan_y * width_pix,
    }
    zoomed_width_pix = max(_MIN_ZOOMED_WIDTH_PIX, round(width_pix / viewport.zoom))
    return stamp_reader.read_stamp(dict(row) | centre, width_pix=zoomed_width_pix)


def _serialise_figure(
    values: NDArray[Any], stretch: thumbnails.Stretch, colours: NDArray[np.uint8], origin: str, unit: str
) -> JsonObject:
    return {
        "url": thumbnails.to_data_url(thumbnails.apply_colormap(values, stretch, colours, origin)),
        "ticks": stretch.invert(np.linspace(0, 1, 3)).tolist(),
        "unit": unit or "",
    }
