"""``review.html``: the top candidates in one file that opens with no server."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from astropy.table import Row

from skysift.errors import SkysiftError
from skysift.io.atomic import write_atomically
from skysift.review.figures import serialise_thumbnails
from skysift.review.matches import serialise_matches
from skysift.review.page import render_page, replace_embedded_data
from skysift.review.serialisation import (
    JsonObject,
    serialise_annotation,
    serialise_candidate,
    serialise_explanation,
)
from skysift.runs.crossmatch.storage import read_matches
from skysift.runs.folder import GALLERY_FILE, LABELS_FILE, MATCH_DIRECTORY, Run
from skysift.runs.population.orders import Population, get_unusual_rows
from skysift.visualization.stamp_reader import StampReader
lazy from skysift.runs.labels import LabelBook

#: The numbers of the most complex and of the most unusual objects.
GALLERY_SIZE, UNUSUAL_COUNT = 100, 50


def write_gallery(run: Run) -> Path:
    """Write the gallery of ``run``, with no labels, and return its path."""
    stamp_reader = run.make_stamp_reader()
    cards = [
        serialise_candidate(run, row) | {"thumbnails": _render_thumbnails(stamp_reader, row)}
        for row in map(run.table.__getitem__, _get_gallery_rows(run))
    ]
    population, (complex_rows, unusual_rows) = Population(run), _get_gallery_lists(run)
    data: JsonObject = {
        "cards": cards,
        "lists": {"ranked": complex_rows, "unusual": unusual_rows},
        "explanations": {
            row: serialise_explanation(run, population, stamp_reader, row) for row in unusual_rows
        },
    }
    path = run.path / GALLERY_FILE
    with write_atomically(path) as temporary:
        temporary.write_text(render_page(run, data, is_served=False), encoding="utf-8")
    return path


def update_gallery_labels(run: Run, book: LabelBook | None = None) -> None:
    """Copy the labels and tags of ``run`` into its gallery. Notes are omitted, since galleries are shared.

    The gallery is only a copy, so it is left as it is if either file is unreadable or cannot be written.
    """
    if not (run.path / LABELS_FILE).exists():
        return
    with suppress(SkysiftError, OSError, UnicodeDecodeError):
        annotations = (book or LabelBook(run)).get_annotations()
        serialised = {
            index: serialise_annotation(annotations[name], with_notes=False)
            for index in _get_gallery_rows(run)
            # The first annotated row of an object comes last, and replaces the others.
            for name in run.table["name"].value[run.row_groups.get_members(index)[::-1]].tolist()
            if name in annotations
        }
        _update_embedded_data(run, "annotations", serialised)


def update_gallery_matches(run: Run) -> None:
    """Copy the catalogue matches of ``run`` into its gallery, if both are readable."""
    if not (run.path / MATCH_DIRECTORY).exists():
        return
    with suppress(SkysiftError, OSError, UnicodeDecodeError):
        matches = read_matches(run)
        _update_embedded_data(
            run, "matches", {row: serialise_matches(matches, row) for row in _get_gallery_rows(run)}
        )


def _update_embedded_data(run: Run, element_id: str, data: object) -> None:
    path = run.path / GALLERY_FILE
    page = path.read_text(encoding="utf-8")
    if (updated_page := replace_embedded_data(page, element_id, data)) != page:
        with write_atomically(path) as temporary:
            temporary.write_text(updated_page, encoding="utf-8")


def _get_gallery_lists(run: Run) -> tuple[list[int], list[int]]:
    """Return the rows of the most complex objects, and those of the most unusual."""
    complex_rows = np.flatnonzero(run.row_groups.is_first)[:GALLERY_SIZE].tolist()
    return complex_rows, get_unusual_rows(run, UNUSUAL_COUNT)


def _get_gallery_rows(run: Run) -> list[int]:
    complex_rows, unusual_rows = _get_gallery_lists(run)
    return sorted({*complex_rows, *unusual_rows})


def _render_thumbnails(stamp_reader: StampReader, row: Row) -> JsonObject:
    try:
        return serialise_thumbnails(stamp_reader, row)
    except (SkysiftError, OSError) as error:  # A row outside every image still gets its card.
        # Galleries are shared, so the message omits the file's directory.
        return {"error": str(error).replace(str(row["file"]), Path(row["file"]).name)}
