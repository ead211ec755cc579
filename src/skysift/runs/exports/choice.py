"""Which rows are exported, and the columns that are added to them."""

from collections.abc import Collection, Mapping

import numpy as np
from astropy.table import Table

from skysift.array_types import Indices
from skysift.errors import SkysiftError
from skysift.runs.candidates import rename_input_columns
from skysift.runs.crossmatch.columns import add_match_columns
from skysift.runs.crossmatch.storage import read_matches
from skysift.runs.exports.decisions import decide_rows
from skysift.runs.exports.merging import add_object_columns, select_object_rows
from skysift.runs.exports.tables import make_text_array
from skysift.runs.folder import Run
from skysift.runs.label_consensus import EMPTY_ANNOTATION, Annotation
from skysift.runs.label_entry import Entry
from skysift.runs.labels import LabelBook
from skysift.runs.population.orders import Population
from skysift.search.flags import flag_names


def choose(
    run: Run,
    *,
    selected: bool = False,
    min_complexity: float | None = None,
    labels: Collection[str] = (),
    tags: Collection[str] = (),
    disputed: bool = False,
    matched: bool | None = None,
    match_names: Collection[str] = (),
    objects: bool = False,
    sort: str = "complexity",
    top: int | None = None,
) -> Table:
    """Return the candidates that pass every filter, best first, with their labels.

    Joined candidates, and those with a detached component, are measured again from their image.

    Parameters
    ----------
    run
        The run.
    selected
        Keep only what the run's cut selected.
    min_complexity
        Keep only scores of this much or more.
    labels, tags
        Keep only candidates with one of these labels, and one of these tags. ``""`` means unlabelled,
        and ``"complex"`` includes the interesting.
    disputed
        Keep only candidates whose authors disagree, or whose rows in labels.csv conflict.
    matched, match_names
        If True keep only candidates with a match, and if False only those with none, in the catalogues
        ``match_names``; by default in all that `skysift.match` has stored.
    objects
        Keep the first row of each object, with the labels of its first labelled row. Rows that lie on no
        object are left out.
    sort
        ``"complexity"``, ``"novelty"`` or ``"relevance"``. The last is the order learned from the labels: the
        interesting, then the unlabelled from the most relevant, then those with other labels.
    top
        Of those that pass, keep this many.

    Returns
    -------
    astropy.table.Table
        The run's columns, then ``flag_names``, the consensus ``label``, ``tags``, ``note``, ``votes``
        and ``labels_by_author``. With ``objects``, ``row_count``, ``row_names``, ``object_ra`` and
        ``object_dec`` follow. Last come the count and the best match for each matched catalogue.
        If the run has any joins or detachments, the column ``decision`` describes them.
    """
    decided = decide_rows(run, LabelBook(run).get_annotations())
    annotations = _get_row_annotations(decided.run, decided.annotations, by_object=objects)
    entries = [annotation.consensus for annotation in annotations]
    keep = np.array(run.table["is_complex"]) if selected else np.ones(len(entries), bool)
    keep &= ~decided.is_absorbed
    if min_complexity is not None:
        keep &= run.table["complexity"].value >= min_complexity
    if labels:
        keep &= np.array([any(map(entry.has_label, labels)) for entry in entries], bool)
    if tags:
        keep &= np.array([any(map(entry.has_tag, tags)) for entry in entries], bool)
    matches = read_matches(run)
    if matched is not None:
        keep &= matches.compute_matched_mask(match_names) == matched
    elif match_names:
        raise SkysiftError("`match_names` needs `matched` or its opposite")
    if disputed:
        keep &= decided.is_disputed | np.array(
            [annotation.needs_resolution for annotation in annotations], bool
        )
    rows = select_object_rows(decided.run, np.flatnonzero(keep)) if objects else np.flatnonzero(keep)
    order = _sort_rows(run, entries, sort)
    rows = order[np.isin(order, rows)][:top]
    table = _add_label_columns(decided.run.table[rows], [annotations[row] for row in rows])
    if decided.descriptions is not None:
        rename_input_columns(table, {"decision"})
        table["decision"] = make_text_array([decided.descriptions[row] for row in rows])
    table = add_object_columns(decided.run, table, rows) if objects else table
    add_match_columns(table, matches)
    return table


def _sort_rows(run: Run, entries: list[Entry], sort: str) -> Indices:
    """Return every row of ``run`` in the order ``sort``."""
    match sort:
        case "complexity":
            return np.arange(len(entries))
        case "novelty":
            return Population(run).order_by_novelty()
        case "relevance":
            order = Population(run).order_by_relevance(dict(enumerate(entries)), "interesting")
            labelled = np.setdiff1d(np.arange(len(entries)), order)
            is_interesting = np.array([entries[row].has_label("interesting") for row in labelled], bool)
            return np.concatenate([labelled[is_interesting], order, labelled[~is_interesting]])
    raise SkysiftError(f"`sort` must be complexity, novelty or relevance, not {sort!r}")


def _get_row_annotations(run: Run, by_name: Mapping[str, Annotation], *, by_object: bool) -> list[Annotation]:
    """Return each row's own annotation or, with ``by_object``, the first among the rows of its object."""
    names = run.table["name"].tolist()
    if not by_object:
        return [by_name.get(name, EMPTY_ANNOTATION) for name in names]
    first_rows = run.row_groups.first_rows.tolist()
    pairs = zip(reversed(first_rows), reversed(names), strict=True)
    annotated = [(first_row, by_name[name]) for first_row, name in pairs if name in by_name]
    # The last item for a key is kept, so a row with only a decision does not hide a labelled one.
    by_first_row = dict(sorted(annotated, key=lambda item: bool(item[1].format_labels())))
    return [by_first_row.get(first_row, EMPTY_ANNOTATION) for first_row in first_rows]


def _add_label_columns(table: Table, annotations: list[Annotation]) -> Table:
    entries = [annotation.consensus for annotation in annotations]
    flag_texts = {bits: ", ".join(flag_names(bits)) for bits in np.unique(table["flags"]).tolist()}
    added = {
        "flag_names": [flag_texts[bits] for bits in table["flags"].tolist()],
        "label": [entry.label for entry in entries],
        "tags": [", ".join(entry.tags) for entry in entries],
        "note": [entry.note for entry in entries],
        "votes": [entry.votes for entry in entries],
        "labels_by_author": [item.format_labels() if item.entries else "" for item in annotations],
    }
    rename_input_columns(table, added)
    table.meta = {key: table.meta[key] for key in ("MODE", "MEASURE", "CUT", "SETTINGS") if key in table.meta}
    table.add_columns(list(map(make_text_array, added.values())), names=list(added), copy=False)
    return table
