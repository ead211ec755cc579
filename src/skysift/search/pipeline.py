"""A whole search, from the user's inputs to the ranked table and its metadata."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from astropy.table import Table

from skysift.errors import SkysiftError
from skysift.execution.memory import release_memory
from skysift.execution.pool import open_pool
from skysift.execution.precompilation import compile_kernels_in_parallel
from skysift.io.errors import prefix_errors_with_path
from skysift.io.limits import check_limit
from skysift.search.cutouts.runner import score_cutouts
from skysift.search.inputs import ImageInput, list_inputs
from skysift.search.mosaics.merging import merge_mosaics
from skysift.search.mosaics.overlaps import SurveyRows
from skysift.search.mosaics.runner import MosaicSearch
from skysift.search.provenance import CandidateTable, Provenance, get_file_input
from skysift.search.records.metadata import (
    CatalogueMetadata,
    ImageMetadata,
    ImageRecord,
    SearchMode,
    SkippedImage,
)
from skysift.search.records.objects import ObjectTables
from skysift.search.records.results import CheckpointStore, ImageResult
from skysift.search.records.rows import concatenate_rows
from skysift.search.records.schema import COLUMNS
from skysift.search.search_area import SearchArea, flag_excluded_rows
from skysift.search.settings import Settings, make_settings
from skysift.search.tables import (
    build_table,
    fill_novelty,
    renumber_objects,
    set_brightness_units,
)
lazy from skysift.io.catalogues.reader import Catalogue, read_catalogue
lazy from skysift.search.mosaics.frame_check import check_catalogue_frame
lazy from skysift.search.mosaics.spatial_index import PositionIndex

#: A FITS table holds at most 999 columns, and a catalogue's columns follow the schema's.
MAX_CATALOGUE_COLUMNS = 999 - len(COLUMNS)


@dataclass(frozen=True)
class SearchResult:
    """The result of a search. Each of ``inputs`` is in either ``images`` or ``skipped``."""

    table: CandidateTable
    mode: SearchMode
    settings: Settings
    inputs: list[ImageInput]
    images: list[ImageMetadata]
    skipped: list[SkippedImage]
    catalogue: CatalogueMetadata | None
    objects: ObjectTables
    area_digest: str | None = None

    @cached_property
    def provenance(self) -> Provenance:
        """The settings and inputs, with no reference to the table."""
        inputs = {item.file: item for item in self.inputs}
        images = {image.file: image for image in self.images}

        def get_input(file: str) -> ImageInput:
            return (inputs.get(file) or get_file_input(file))._replace(expected=images.get(file))

        skipped = {image.file: image for image in self.skipped}
        return Provenance(self.settings, self.mode, get_input, images, skipped, self.objects)


def run_search(
    mode: SearchMode,
    sources: Any,
    *,
    checkpoints: CheckpointStore | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    noise_map: Any = None,
    catalog: Any = None,
    ra_column: str | None = None,
    dec_column: str | None = None,
    name_column: str | None = None,
    catalog_frame: str | None = None,
    **setting_options: Any,
) -> SearchResult:
    """Search ``sources``, with the keywords of `skysift.scan` and `skysift.score`."""
    if (catalog is not None) != (mode is SearchMode.CATALOGUE):
        raise TypeError(f"catalog is required in the mode {SearchMode.CATALOGUE}, and only there")
    settings = make_settings(**setting_options)
    area = SearchArea.from_files(settings.region, settings.exclude)
    inputs = list_inputs(sources, noise_map)
    catalogue = _read_catalogue(
        catalog,
        ra_column=ra_column,
        dec_column=dec_column,
        name_column=name_column,
        catalog_frame=catalog_frame,
    )
    checkpoints = checkpoints or CheckpointStore()
    checkpoints.report_progress(0, len(inputs))
    with compile_kernels_in_parallel(workers):
        if mode is SearchMode.CUTOUTS:
            results = list(score_cutouts(inputs, settings, checkpoints, workers, scheduler))
        else:
            inputs = list({item.file: item for item in inputs}.values())  # A file named twice is one mosaic.
            positions = None
            if catalogue is not None:
                positions = PositionIndex(catalogue.ra, catalogue.dec)
                if catalog_frame is None:
                    check_catalogue_frame(catalogue, positions, inputs, settings)
            with open_pool(workers, scheduler) as pool:
                results = list(
                    MosaicSearch(inputs, settings, positions, pool, checkpoints, area).iter_results()
                )
            del positions
    records = [record for result in results for record in result.records]
    skipped = [record for record in records if isinstance(record, SkippedImage)]
    if len(skipped) == len(records):
        others = f" (none of the {len(skipped):,} images is usable)" if len(skipped) > 1 else ""
        raise SkysiftError(f"{skipped[0].file}: {skipped[0].reason}{others}")
    table, objects, records = _build_result_table(results, records, mode, settings, catalogue, area)
    images = [record for record in records if isinstance(record, ImageMetadata)]
    set_brightness_units(table, images)
    catalogue_metadata = None
    if catalogue is not None:
        catalogue_metadata = _make_catalogue_metadata(catalogue, table)
        release_memory()
    return SearchResult(
        table,
        mode,
        settings,
        inputs,
        images,
        skipped,
        catalogue_metadata,
        objects,
        area.digest if area else None,
    )


def _read_catalogue(catalog: Any, **options: str | None) -> Catalogue | None:
    if catalog is None:
        if chosen := [name for name, value in options.items() if value]:
            raise SkysiftError(f"`{chosen[0]}` was given, but no catalogue: give `catalog` too")
        return None
    catalogue = read_catalogue(catalog, **options)
    with prefix_errors_with_path(catalogue.file):
        check_limit(len(catalogue.table.columns), MAX_CATALOGUE_COLUMNS, "columns", "remove some")
    return catalogue


def _make_catalogue_metadata(catalogue: Catalogue, table: Table) -> CatalogueMetadata:
    return CatalogueMetadata(
        file=catalogue.file,
        rows=len(table),
        rows_on_images=int(np.count_nonzero(table["file"] != "")),
        ra_column=catalogue.ra_column,
        dec_column=catalogue.dec_column,
        name_column=catalogue.name_column,
        frame=str(catalogue.frame),
    )


def _build_result_table(
    results: list[ImageResult],
    records: list[ImageRecord],
    mode: SearchMode,
    settings: Settings,
    catalogue: Catalogue | None,
    area: SearchArea | None,
) -> tuple[CandidateTable, ObjectTables, list[ImageRecord]]:
    """Return the table, its objects, and ``records`` with any remarks that merging the mosaics added.

    It empties ``results``: each copy of a million rows takes 150 MB.
    """
    rows, objects = concatenate_rows([(result.rows, result.objects) for result in results])
    if mode is SearchMode.CUTOUTS:
        image_indices = np.arange(len(rows))
        results.clear()
    else:
        image_indices = np.repeat(np.arange(len(results)), [len(result.rows) for result in results])
        survey = SurveyRows(rows, objects, image_indices, [result.footprint for result in results])
        results.clear()
        rows, image_indices, records = merge_mosaics(survey, records, catalogue)
        del survey
    if area is not None and mode is SearchMode.SCAN:
        is_inside = ~area.find_excluded_rows(rows)
        rows, image_indices = rows[is_inside], image_indices[is_inside]
    elif area is not None and mode is SearchMode.CUTOUTS:
        flag_excluded_rows(rows, area.find_excluded_rows(rows))
    # The index -1, of a catalogue row on no image, selects the empty name.
    files = np.array([*(record.file for record in records), ""], object)[image_indices]
    table = build_table(rows, files, mode, settings, catalogue)
    objects = renumber_objects(table, objects)
    fill_novelty(table, objects)
    return table, objects, records
