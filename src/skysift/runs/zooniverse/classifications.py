"""The answers in a Zooniverse classification export."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from skysift.errors import SkysiftError
from skysift.io.catalogues.text_reader import read_text_table
from skysift.io.csv_escaping import normalise_column_name

_REQUIRED_COLUMNS = {"annotations", "subject_data"}
# An answer is exported as the Markdown of its button, picture and emphasis included.
_MARKUP = re.compile(r"!\[[^\]]*\]\([^)]*\)|[*`]")


class Answer(NamedTuple):
    """What one volunteer chose in one task. ``subject`` is its manifest row as JSON."""

    order: int
    volunteer: str
    subject: str
    task: str
    question: str
    choices: tuple[str, ...]


def normalise_answer(text: object) -> str:
    """Return an answer or a question without its markup, letter case and extra spaces."""
    return " ".join(_MARKUP.sub(" ", str(text)).casefold().split())


def read_answers(path: Path) -> Iterator[Answer]:
    """Yield every answer to a question, for each subject that it was given for."""
    table = read_text_table(
        path, is_header=lambda cells: set(map(normalise_column_name, cells)) >= _REQUIRED_COLUMNS
    )
    headings = list(map(normalise_column_name, table.names))
    if not set(headings) >= _REQUIRED_COLUMNS:
        raise SkysiftError(
            f"{path}: is not a classification export: it needs 'annotations' and 'subject_data'"
        )
    for cells, line in zip(table.rows, table.lines, strict=True):
        row = dict(zip(headings, cells, strict=True))
        try:
            subjects = [_serialise_subject(subject) for subject in json.loads(row["subject_data"]).values()]
            tasks = list(_iter_tasks(json.loads(row["annotations"])))
        except ValueError, TypeError, AttributeError, RecursionError:
            raise SkysiftError(
                f"{path}, line {line}: 'annotations' or 'subject_data' is not Zooniverse's JSON"
            ) from None
        volunteer = row.get("user_name") or f"line {line}"
        # The IDs increase with time and, unlike dates, are not reformatted by a spreadsheet.
        identifier = re.fullmatch(r"(\d{1,18})([.,]0*)?", row.get("classification_id", ""))
        order = int(identifier[1]) if identifier else line
        for subject in subjects:
            yield from (Answer(order, volunteer, subject, *task) for task in tasks)


def _serialise_subject(subject: dict[str, Any]) -> str:
    return json.dumps({key: value for key, value in subject.items() if key != "retired"}, sort_keys=True)


def _iter_tasks(annotations: list[dict[str, Any]]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Yield the key, question and choices of each answered question. Drawings and the like are skipped."""
    for annotation in annotations:
        value = annotation.get("value")
        values = value if isinstance(value, list) else [value]
        # A combined task holds its parts as annotations.
        yield from _iter_tasks([part for part in values if isinstance(part, dict) and "task" in part])
        if choices := tuple(normalise_answer(choice) for choice in values if isinstance(choice, str | int)):
            yield str(annotation.get("task", "")), str(annotation.get("task_label") or ""), choices
