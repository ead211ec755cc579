"""Load a labelled set from cutouts and a label file, or from a reviewed run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.errors import SkysiftError
from skysift.io.images.reader import Image
from skysift.io.limits import check_limit
from skysift.measures.base import MeasurementError, Pixels
from skysift.measures.gzip import GzipMeasure
from skysift.runs.folder import LABELS_FILE, METADATA_FILE, Run, open_run
from skysift.runs.labels import LabelBook
from skysift.runs.population.orders import Population
from skysift.search import tasks
from skysift.search.inputs import list_inputs
from skysift.search.pipeline import run_search
from skysift.search.records.metadata import SearchMode
from skysift.search.settings import make_settings
from skysift.study.labels.matching import format_item_list, get_source_name, match_labels
from skysift.study.labels.tables import IS_COMPLEX_BY_LABEL
from skysift.visualization.stamp_reader import StampReader

#: With fewer, half of a class is too little to train on or to test on.
MIN_PER_CLASS = 5
#: Ten times the paper's larger set. Every labelled frame is held in memory.
MAX_LABELS = 50_000
_SCORE_COLUMNS = ("complexity", "snr", "flags")


@dataclass(frozen=True)
class LabelledSet:
    """Labelled sources, with their frames.

    Attributes
    ----------
    table
        One row for each source, as `skysift.score` gives it with the structure measure.
    notes
        Warnings about the sources that were excluded.
    """

    origin: str
    table: Table
    truth: NDArray[np.bool_]
    frames: list[Pixels]
    stamp_reader: StampReader
    notes: list[str]


def load_labelled_set(
    cutouts: Any, labels: Any, measure: GzipMeasure, *, workers: int | None, **options: Any
) -> LabelledSet:
    """Read a labelled set. ``options`` are ``beam``, ``hdu`` and ``plane``."""
    if run := _open_labelled_run(cutouts, labels):
        origin = str(run.path / LABELS_FILE)
        table, stamp_reader, notes = _load_from_run(run, origin, options["beam"])
    elif labels is None:
        raise SkysiftError("cutouts need `labels`; only a reviewed run has its own")
    else:
        origin = get_source_name(labels)
        table, stamp_reader, notes = _load_from_cutouts(cutouts, labels, workers=workers, **options)
    _check_classes(origin, table["label"], table["name"], notes)
    frames = [read_frame(stamp_reader.open_image(row["file"]), row["x"], row["y"], measure) for row in table]
    return LabelledSet(origin, table, np.array(table["label"]), frames, stamp_reader, notes)


def _open_labelled_run(cutouts: Any, labels: Any) -> Run | None:
    """Return the run, if ``cutouts`` is one and the labels are its own."""
    if isinstance(cutouts, list | tuple) and len(cutouts) == 1:
        (cutouts,) = cutouts
    if not (isinstance(cutouts, str | os.PathLike) and (Path(cutouts) / METADATA_FILE).is_file()):
        return None
    run_paths = (Path(cutouts).resolve(), Path(cutouts).resolve() / LABELS_FILE)
    if labels is not None and not (
        isinstance(labels, str | os.PathLike) and Path(labels).resolve() in run_paths
    ):
        raise SkysiftError(f"{cutouts}: a run is studied with its own labels.csv; omit `labels`")
    return open_run(cutouts)


def _load_from_cutouts(cutouts: Any, labels: Any, **options: Any) -> tuple[Table, StampReader, list[str]]:
    inputs = list({item.file: item for item in list_inputs(cutouts)}.values())
    if len(inputs) == 1:  # Report a missing or empty directory, rather than unmatched labels.
        inputs[0].open(make_settings(hdu=options["hdu"], plane=options["plane"]))
    truth = match_labels(labels, [item.file for item in inputs])
    labelled_inputs = {inputs[index].file: inputs[index] for index in truth}
    names = [Path(file).name for file in labelled_inputs]
    _check_classes(get_source_name(labels), list(truth.values()), names, [])

    result = run_search(
        SearchMode.CUTOUTS, [item.source for item in labelled_inputs.values()], measure="structure", **options
    )
    row_indices = {file: row for row, file in enumerate(result.table["file"])}
    table = result.table[[row_indices[item.file] for item in result.inputs]]
    table["label"], table["name"] = list(truth.values()), names
    is_rare = match_labels(labels, [item.file for item in inputs], only_interesting=True)
    table["is_rare"] = [is_rare[index] for index in truth]
    notes = []
    if unlabelled_count := len(inputs) - len(labelled_inputs):
        notes.append(
            f"Left out, being labelled neither complex nor simple: {unlabelled_count:,} of the cutouts."
        )
    if skipped := [f"{Path(image.file).name} ({image.reason})" for image in result.skipped]:
        notes.append(f"Left out as unusable: {format_item_list(skipped)}.")
    stamp_reader = StampReader(result.provenance)
    return table[~np.isin(table["file"], [image.file for image in result.skipped])], stamp_reader, notes


def _load_from_run(run: Run, origin: str, beam: Any) -> tuple[Table, StampReader, list[str]]:
    labels = {name: entry.label for name, entry in LabelBook(run).entries().items() if entry.label}
    truth = {
        name: IS_COMPLEX_BY_LABEL[label]
        for name, label in labels.items()
        if IS_COMPLEX_BY_LABEL[label] is not None
    }
    is_used = np.isin(run.table["name"], list(truth)) & np.isfinite(run.table["complexity"])
    table = run.table[is_used]
    table = table["name", "file", "x", "y", "size", *_SCORE_COLUMNS, *{"object_id"} & {*table.colnames}]
    table["label"] = np.array([truth[name] for name in table["name"]], bool)
    table["is_rare"] = np.array([labels[name] == "interesting" for name in table["name"]], bool)
    table["novelty"] = Population(run).novelty[is_used]
    notes = []
    if excluded_count := len(labels) - len(table):
        notes.append(f"Left out, as artefacts or as unscored: {excluded_count:,} of the labelled candidates.")
    _check_classes(origin, table["label"], table["name"], notes)
    if run.settings["measure"] != "structure" or beam is not None:
        _rescore_rows(table, run, beam)
    notes.append("A review starts from the top of a ranking, so its labels are not a fair sample of the sky.")
    return table, run.make_stamp_reader(), notes


def _rescore_rows(table: Table, run: Run, beam: Any) -> None:
    """Replace a run's scores with those of the structure measure at the same positions."""
    image_options = {name: run.settings[name] for name in ("hdu", "plane")}
    settings = make_settings(
        measure="structure", beam=run.settings["beam"] if beam is None else beam, **image_options
    )
    for file in np.unique(table["file"]):
        indices = np.flatnonzero(table["file"] == file)
        task = run.get_input(str(file)).open(settings)
        try:
            rows = tasks.process_image_serially(
                replace(task, targets=np.array([table["x"][indices], table["y"][indices]]).T)
            ).rows
        except MeasurementError as error:
            raise SkysiftError(f"{file}: {error}") from None
        for name in _SCORE_COLUMNS:
            table[name][indices] = rows[name]


def _check_classes(origin: str, truth: Sequence[bool], names: Sequence[str], notes: list[str]) -> None:
    check_limit(len(truth), MAX_LABELS, f"labels in {origin}", "study a random part of them")
    for class_name, is_complex in (("complex", True), ("simple", False)):
        members = [name for name, value in zip(names, truth, strict=True) if value == is_complex]
        if len(members) >= MIN_PER_CLASS:
            continue
        if members:
            cause = f"too few {class_name} sources: only {len(members)} ({format_item_list(members)})"
        elif len(truth):
            cause = f"one class only: none of the {len(truth):,} labelled sources is {class_name}"
        else:
            cause = "no source is labelled complex or simple"
        raise SkysiftError(
            " ".join([f"{origin}: {cause}; a study needs {MIN_PER_CLASS} of each class.", *notes])
        )


def read_frame(image: Image, x: float, y: float, measure: GzipMeasure) -> Pixels:
    """Return the pixels that the gzip measure scores at a position."""
    ((top, left),), (height, width) = measure.get_frame_origins(np.array([[x, y]]), image.shape)
    frame = image.read_padded(slice(top, top + height), slice(left, left + width))
    is_8_bit = image.read(slice(1), slice(1)).dtype == np.uint8
    return np.nan_to_num(frame).astype(np.uint8) if is_8_bit else frame
