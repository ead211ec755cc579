"""Region files: one labelled polygon per candidate, or a circle for one that has no outline.

The lines are written here because the ``regions`` package does not sanitise labels, and is too slow for
the regions of a whole survey. The tests read every file back with it.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Table

from skysift.objects.outlines import Vertices
from skysift.runs.exports.outlines import iter_outlines
from skysift.runs.folder import Run

# A row that could not be scored has no size, but still marks its position.
_DEFAULT_RADIUS = 5.0
_BRACKETS = str.maketrans("{}[]", "()()")


class Region(NamedTuple):
    """A polygon's vertices, or a circle's one centre and its radius.

    Positions are ICRS degrees and the radius is in arcseconds or, off the sky, all are 0-based pixels.
    """

    is_on_sky: bool
    vertices: Vertices
    radius: float | None
    text: str
    colour: str


def has_position(table: Table) -> np.ndarray:
    """Return which rows can be drawn."""
    return np.isfinite(table["ra"].value + table["dec"].value) | np.isfinite(
        table["x"].value + table["y"].value
    )


def write_ds9(run: Run, table: Table, path: Path) -> None:
    """Write DS9 regions."""
    with path.open("w", encoding="utf-8") as file:
        file.write("# Region file format: DS9 version 4.1\nicrs\n")
        frame = "icrs"
        for is_on_sky, vertices, radius, text, colour in _iter_regions(run, table):
            if frame != (frame := "icrs" if is_on_sky else "image"):
                file.write(f"{frame}\n")
            # DS9 counts pixels from 1.
            template, numbers = ("{:.9f}", vertices) if is_on_sky else ("{:.3f}", vertices + 1)
            points = ",".join(map(template.format, numbers.ravel().tolist()))
            unit = '"' if is_on_sky else ""
            shape = f"polygon({points})" if radius is None else f"circle({points},{radius:.6f}{unit})"
            file.write(f"{shape} # color={colour} text={{{_sanitise_label(text, ';')}}}\n")


def write_crtf(run: Run, table: Table, path: Path) -> None:
    """Write CASA regions."""
    with path.open("w", encoding="utf-8") as file:
        file.write("#CRTFv0\n")
        for is_on_sky, vertices, radius, text, colour in _iter_regions(run, table):
            # CASA has no name for the pixel frame: the unit implies it.
            template, unit, frame = (
                ("[{:.9f}deg, {:.9f}deg]", "arcsec", " coord=ICRS,")
                if is_on_sky
                else ("[{:.3f}pix, {:.3f}pix]", "pix", "")
            )
            points = ", ".join(template.format(x, y) for x, y in vertices.tolist())
            shape = f"poly[{points}]" if radius is None else f"circle[{points}, {radius:.6f}{unit}]"
            label = _sanitise_label(text, ",'\"")
            file.write(f'{shape}{frame} color={colour}, label="{label}"\n')


def _iter_regions(run: Run, table: Table) -> Iterator[Region]:
    table = table[has_position(table)]
    names = ("name", "label", "is_complex", "ra", "dec", "size_arcsec", "x", "y", "size")
    rows = zip(iter_outlines(run, table), *(table[name].tolist() for name in names), strict=True)
    for (outline, sky), name, label, is_complex, ra, dec, size_arcsec, x, y, size in rows:
        is_on_sky = bool(np.isfinite(ra + dec))
        text, colour = f"{name} ({label})" if label else name, "green" if is_complex else "cyan"
        if outline:
            vertices = outline.to_polygon()
            if sky and is_on_sky:
                vertices = np.column_stack(sky.to_icrs(*vertices.T))
            # An outline at the edge of a projection has vertices with no sky position.
            vertices = vertices[np.isfinite(vertices).all(axis=1)]
            if len(vertices) >= 3:
                yield Region(is_on_sky and sky is not None, vertices, None, text, colour)
                continue
        x, y, size = (ra, dec, size_arcsec) if is_on_sky else (x, y, size)
        yield Region(is_on_sky, np.array([[x, y]]), size / 2 if size > 0 else _DEFAULT_RADIUS, text, colour)


def _sanitise_label(text: str, separators: str) -> str:
    """Neither format can escape anything, so what would end a label, or its line, is replaced."""
    printable = "".join(
        character if character.isprintable() else " " for character in text.translate(_BRACKETS)
    )
    return re.sub(rf"[{separators}\\]", " ", printable).strip() or "_"
