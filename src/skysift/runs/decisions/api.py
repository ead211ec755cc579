"""Saving decisions from Python, and reading those of all authors."""

from collections.abc import Mapping

import numpy as np

from skysift.errors import SkysiftError
from skysift.runs.decisions.positions import ComponentIndex
from skysift.runs.decisions.resolution import Resolution, resolve_decisions
from skysift.runs.folder import Run
from skysift.runs.label_consensus import EMPTY_ANNOTATION, Annotation
from skysift.runs.label_entry import Entry
from skysift.runs.labels import LabelBook


def join_candidates(run: Run, name: str, other_name: str, *, author: str | None = None) -> Entry:
    """Save the decision that two candidates of one image are one object, and return the author's entry.

    ``LabelBook(run).update(name, joined="")`` removes the joins that were saved on ``name``.
    """
    index = ComponentIndex(run)
    row, other_row = _find_row(index, name), _find_row(index, other_name)
    if run.table["file"][row] != run.table["file"][other_row]:
        raise SkysiftError(f"{name!r} and {other_name!r} are in different images, so they cannot be joined")
    if index.get_members(row) == index.get_members(other_row):
        raise SkysiftError(f"{name!r} and {other_name!r} are one object already")
    return _append_position(
        run, name, author, "joined", index.format_position(index.get_members(other_row)[0])
    )


def detach_component(run: Run, name: str, x: float, y: float, *, author: str | None = None) -> Entry:
    """Save the decision that the component at pixel ``(x, y)`` is unrelated, and return the author's entry.

    `skysift.get_components` lists the positions. ``LabelBook(run).update(name, detached="")`` removes them.
    """
    index = ComponentIndex(run)
    row = _find_row(index, name)
    component = index.find_component(row, f"{x:.2f} {y:.2f} px")
    if component is None or component not in index.get_members(row):
        raise SkysiftError(f"{name!r} has no component at x={x}, y={y}")
    return _append_position(run, name, author, "detached", index.format_position(component))


def read_decisions(
    run: Run, annotations: Mapping[str, Annotation]
) -> tuple[ComponentIndex, Resolution] | None:
    """Resolve the decisions among ``annotations``. Returns None without decisions or stored objects."""
    names = [
        name
        for name, annotation in annotations.items()
        if any(entry.joined or entry.detached for entry in annotation.entries.values())
    ]
    if not names or run.objects is None:
        return None
    index, all_names = ComponentIndex(run), run.table["name"].value
    rows = np.flatnonzero(np.isin(all_names, names)).tolist()
    return index, resolve_decisions(index, {row: annotations[all_names[row]] for row in rows})


def format_decision_warnings(run: Run, annotations: Mapping[str, Annotation]) -> list[str]:
    """Return a line for each decision among ``annotations`` that is not applied."""
    if (resolved := read_decisions(run, annotations)) is None:
        return []
    _, resolution = resolved
    return [
        f"Decision on {run.table['name'][row]} not applied: {text}."
        for row, texts in sorted(resolution.problems.items())
        for text in texts
    ]


def _find_row(index: ComponentIndex, name: str) -> int:
    rows = np.flatnonzero(index.run.table["name"] == name)
    if not len(rows):
        raise SkysiftError(f"{index.run.path}: has no candidate called {name!r}")
    if not index.get_members(rows[0]):
        raise SkysiftError(f"{index.run.path}: the candidate {name!r} lies on no object")
    return int(rows[0])


def _append_position(run: Run, name: str, author: str | None, field: str, position: str) -> Entry:
    book = LabelBook(run, author=author)
    entry = book.get_annotations().get(name, EMPTY_ANNOTATION).get_entry(book.author)
    return book.update(name, **{field: f"{getattr(entry, field)};{position}"})
