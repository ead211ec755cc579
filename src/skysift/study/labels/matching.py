"""Match labels to cutouts, and parse them."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from skysift.errors import SkysiftError
from skysift.study.labels.file_index import FileIndex, get_parent_name
from skysift.study.labels.tables import IS_COMPLEX_BY_LABEL, LabelRow, normalise_label, read_label_rows

_MAX_LISTED_ITEMS = 5


def match_labels(labels: Any, files: Sequence[str], *, only_interesting: bool = False) -> dict[int, bool]:
    """Return whether each labelled file is complex, by its index in ``files``.

    ``labels`` is the path of a table, a mapping from name to label, or one label for each file. With
    ``only_interesting``, a file is true only if it is labelled interesting.
    """
    index = FileIndex(files)
    if isinstance(labels, str | os.PathLike):
        rows = read_label_rows(labels, index)
    elif isinstance(labels, Mapping):
        rows = [
            LabelRow(f"entry {n}", str(name), _to_label_string(label))
            for n, (name, label) in enumerate(labels.items())
        ]
    elif len(labels) == len(files):
        rows = [LabelRow(f"entry {n}", files[n], _to_label_string(label)) for n, label in enumerate(labels)]
    else:
        raise SkysiftError(f"{len(labels):,} labels were given for {len(files):,} cutouts")
    return _resolve_labels(
        [row for row in rows if row.label.strip()], index, get_source_name(labels), only_interesting
    )


def get_source_name(labels: Any) -> str:
    """Return the name of the labels for messages."""
    return os.fspath(labels) if isinstance(labels, str | os.PathLike) else "labels"


def format_item_list(items: Sequence[object]) -> str:
    """Return the first few items and a count of the rest."""
    more = f" and {len(items) - _MAX_LISTED_ITEMS:,} more" if len(items) > _MAX_LISTED_ITEMS else ""
    return ", ".join(map(str, items[:_MAX_LISTED_ITEMS])) + more


def _resolve_labels(
    rows: list[LabelRow], index: FileIndex, origin: str, only_interesting: bool
) -> dict[int, bool]:
    def reject_rows(cause: str, invalid_rows: Sequence[LabelRow]) -> None:
        if invalid_rows:
            raise SkysiftError(f"{origin}: {cause}: {format_item_list(invalid_rows)}")

    unknown = [row for row in rows if normalise_label(row.label) not in IS_COMPLEX_BY_LABEL]
    reject_rows("unknown labels; use complex/simple, yes/no or 1/0", unknown)
    matches = {row: index.find(row.name) for row in rows}
    reject_rows(
        f"names that match none of the cutouts (the first is {index.example!r})",
        [row for row in rows if not matches[row]],
    )
    reject_rows(
        "names that match several cutouts; add the directory or suffix",
        [r for r in rows if len(matches[r]) > 1],
    )
    by_file: dict[int, list[LabelRow]] = defaultdict(list)
    for row in rows:
        by_file[matches[row][0]].append(row)
    ambiguous = [
        row
        for file_rows in by_file.values()
        if len({get_parent_name(r.name) for r in file_rows} - {""}) > 1
        for row in file_rows
    ]
    reject_rows("names in different directories, of which only one was given", ambiguous)
    meanings = {
        file: {IS_COMPLEX_BY_LABEL[normalise_label(row.label)] for row in file_rows}
        for file, file_rows in by_file.items()
    }
    conflicts = [row for file, file_rows in by_file.items() if len(meanings[file]) > 1 for row in file_rows]
    reject_rows("conflicting labels for the same cutout", conflicts)
    if only_interesting:
        return {
            file: any(normalise_label(row.label) == "interesting" for row in by_file[file])
            for file in by_file
        }
    return {file: meaning for file, (meaning,) in sorted(meanings.items()) if meaning is not None}


def _to_label_string(label: Any) -> str:
    """Convert a label given in Python, where None and NaN mean that there is none."""
    return "" if label is None or label != label else str(label)
