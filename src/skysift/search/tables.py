"""From the rows of each image to one ranked table of candidates."""

import json
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from skysift.array_types import Indices
from skysift.coordinates.spherical import format_iau_names
from skysift.io.images.units import parse_unit
from skysift.measures.base import Selection
from skysift.ranking.novelty import assign_row_novelty, compute_novelty
from skysift.search.flags import Flag
from skysift.search.names import deduplicate_names, get_file_stem
from skysift.search.provenance import CandidateTable
from skysift.search.records.metadata import ImageMetadata, SearchMode
from skysift.search.records.objects import ObjectTables
from skysift.search.records.rows import Rows
from skysift.search.records.schema import COLUMNS, describe_columns, make_columns
from skysift.search.settings import Settings
lazy from skysift.io.catalogues.reader import Catalogue


def apply_cut(
    complexity: NDArray[Any], snr: NDArray[Any], flags: NDArray[Any], settings: Settings
) -> Selection:
    """Apply ``settings.cut``, or else the measure's own. Artefacts neither pass it nor affect its fit."""
    complexity = np.where(np.asarray(flags) & Flag.ARTEFACT.value, np.nan, complexity)
    if settings.cut:
        return settings.cut.apply(complexity, snr, settings.measure)
    return settings.measure.select_candidates(complexity, np.array(snr, float))


def build_table(
    rows: Rows, files: NDArray[np.object_], mode: SearchMode, settings: Settings, catalogue: Catalogue | None
) -> CandidateTable:
    """Name, cut and rank the rows. Equal scores keep their order, and NaN comes last."""
    selection = apply_cut(rows["complexity"], rows["snr"], rows["flags"], settings)
    order = np.argsort(-rows["complexity"], kind="stable")
    # Names are assigned before ranking, so that the suffix of a duplicate does not depend on its score.
    names = np.array(deduplicate_names(_make_names(rows, files, mode, catalogue)), str)[order]
    values = {name: rows[name][order] for name, spec in COLUMNS.items() if spec.is_measured}
    values["rank"], values["is_complex"] = np.arange(1, len(rows) + 1), selection.is_complex[order]
    values["name"], values["file"] = names, files[order].astype(str)
    values["novelty"] = np.full(len(rows), np.nan)
    meta = {
        "MODE": mode.value,
        "MEASURE": settings.measure.name,
        "CUT": selection.description,
        "SETTINGS": json.dumps(settings.keywords),
    }
    table = CandidateTable(make_columns(values, {"complexity": settings.measure.unit}), meta=meta, copy=False)
    describe_columns(table, COLUMNS)
    if catalogue is not None:
        _add_catalogue_columns(table, catalogue.table, order)
    return table


def set_brightness_units(table: Table, images: list[ImageMetadata]) -> None:
    """Give ``peak`` and ``rms`` the images' unit, if they all have the same one."""
    units = {parse_unit(text) for text in {image.unit for image in images}}
    table["peak"].unit = table["rms"].unit = units.pop() if len(units) == 1 else None


def renumber_objects(table: Table, objects: ObjectTables) -> ObjectTables:
    """Number the table's objects from 1 in order of rank, and return ``objects`` without those of no row."""
    old_ids = table["object_id"].value
    used_ids, first_rows = np.unique(old_ids[old_ids > 0], return_index=True)
    new_ids = np.zeros(objects.count + 1, np.int64)
    new_ids[used_ids[first_rows.argsort()]] = np.arange(1, len(used_ids) + 1)
    old_ids[:] = new_ids[old_ids]
    return objects.renumber(new_ids)


def fill_novelty(table: Table, objects: ObjectTables) -> None:
    """Compute the ``novelty`` column, from the result of `renumber_objects`."""
    table["novelty"][:] = assign_row_novelty(
        compute_novelty(objects.shapes), table["object_id"].value - 1, table["complexity"].value
    )


def _make_names(
    rows: Rows, files: NDArray[np.object_], mode: SearchMode, catalogue: Catalogue | None
) -> list[str]:
    """Return the catalogue's name for each row, else its J-name, else one made from the file's name."""
    names = np.full(len(rows), "", object)
    if catalogue is not None and catalogue.names is not None:
        names[:] = [" ".join(name.split()) for name in catalogue.names.tolist()]
    is_unnamed = names == ""
    names[is_unnamed] = format_iau_names(rows["ra"][is_unnamed], rows["dec"][is_unnamed])
    for index in np.flatnonzero(names == ""):
        if mode is SearchMode.CATALOGUE:
            names[index] = f"row_{index + 1}"
        else:
            position = f"_{rows['x'][index]:.0f}_{rows['y'][index]:.0f}" if mode is SearchMode.SCAN else ""
            names[index] = " ".join(get_file_stem(files[index]).split()) + position
    return names.tolist()


def _add_catalogue_columns(table: Table, catalogue_table: Table, order: Indices) -> None:
    """Append a catalogue's columns, prefixing ``input_`` to a name that is in use in any letter case."""
    used_names, catalogue_names = set(COLUMNS), {name.casefold() for name in catalogue_table.colnames}
    for name in catalogue_table.colnames:
        new_name = name
        while new_name.casefold() in used_names or (
            new_name != name and new_name.casefold() in catalogue_names
        ):
            new_name = f"input_{new_name}"
        used_names.add(new_name.casefold())
        table.add_column(catalogue_table[name][order], name=new_name, copy=False)
