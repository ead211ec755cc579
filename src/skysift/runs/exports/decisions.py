"""The rows of an export after the saved joins and detachments."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.runs.decisions.api import read_decisions
from skysift.runs.decisions.resolution import describe_decision
from skysift.runs.folder import Run
from skysift.runs.label_consensus import Annotation, merge_annotations
from skysift.search.provenance import Provenance
from skysift.search.records.metadata import SearchMode
lazy from skysift.runs.decisions.measurement import apply_decisions


class DecidedRows(NamedTuple):
    """A run with its decisions applied. Every array has one element for each row of the original run.

    Attributes
    ----------
    annotations
        By name. A joined object has those of all its parts.
    is_absorbed
        True for a candidate that was joined to a better one. A catalogue's rows never are.
    descriptions
        What was decided, or why it was not applied. None if the run has no decisions.
    """

    run: Run
    annotations: Mapping[str, Annotation]
    is_absorbed: NDArray[np.bool_]
    is_disputed: NDArray[np.bool_]
    descriptions: list[str] | None


def get_export_provenance(run: Run, table: Table) -> Provenance:
    """Return the provenance of ``table``, whose outlines include the decisions, or else that of ``run``."""
    return getattr(table, "provenance", None) or run.provenance


def decide_rows(run: Run, annotations: Mapping[str, Annotation]) -> DecidedRows:
    """Apply the decisions among ``annotations``."""
    is_absorbed = np.zeros(len(run.table), bool)
    if (resolved := read_decisions(run, annotations)) is None:
        return DecidedRows(run, annotations, is_absorbed, is_absorbed, None)
    (index, resolution), merged, texts = resolved, dict(annotations), dict[int, list[str]]()
    for decision in resolution.decisions:
        texts |= {row: [describe_decision(index, decision)] for row in decision.rows}
        names = run.table["name"].value[list(decision.rows)].tolist()
        if run.metadata.mode is not SearchMode.CATALOGUE:
            is_absorbed[list(decision.rows[1:])] = True
            merged[names[0]] = merge_annotations([annotations[name] for name in names if name in annotations])
    for row, problems in resolution.problems.items():
        texts.setdefault(row, []).extend(f"not applied: {problem}" for problem in problems)
    first_rows = run.row_groups.first_rows
    return DecidedRows(
        apply_decisions(index, resolution.decisions),
        merged,
        is_absorbed,
        np.isin(first_rows, list(resolution.disputed_rows)),
        ["; ".join(texts.get(row, ())) for row in first_rows.tolist()],
    )
