"""From the rows of every mosaic to one row for each object, or for each catalogue row."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from skysift.array_types import Floats, Indices
from skysift.errors import SkysiftError
from skysift.io.images.units import compute_unit_scale
from skysift.search.flags import Flag
from skysift.search.mosaics.deduplication import deduplicate_objects, select_catalogue_detections
from skysift.search.mosaics.overlaps import SurveyRows
from skysift.search.mosaics.seams import add_other_parts
from skysift.search.records.metadata import ImageMetadata, ImageRecord
from skysift.search.records.rows import Rows, make_unscored_rows
lazy from skysift.io.catalogues.reader import Catalogue

#: Rows are copied in batches of this size, which bounds the temporary memory.
_COPY_ROW_COUNT = 2**16


class MergedRows(NamedTuple):
    """The rows, the index of each one's image or -1 for none, and the images' records with any new remark."""

    rows: Rows
    image_indices: Indices
    records: list[ImageRecord]


def merge_mosaics(survey: SurveyRows, records: list[ImageRecord], catalogue: Catalogue | None) -> MergedRows:
    """Keep the best detection of each object, or of each row of ``catalogue``."""
    select = deduplicate_objects if catalogue is None else select_catalogue_detections
    kept, is_partial, unmerged, parts = select(survey, _convert_noise_units(survey, records))
    image_indices, records = survey.image_indices[kept], list(records)
    template = (
        "not merged with {}: {}" if catalogue is None else "rows that are also on {} are scored there: {}"
    )
    for index, (other_index, reason) in unmerged.items():
        if isinstance(image := records[index], ImageMetadata):
            remark = template.format(Path(records[other_index].file).name, reason)
            records[index] = replace(image, remarks=(*image.remarks, remark))
    if catalogue is None:
        rows = survey.rows[kept]
        for indices in parts:
            add_other_parts(survey, indices, rows[kept.searchsorted(indices[0])])
        rows["flags"][is_partial] |= Flag.EDGE.value
        return MergedRows(rows, image_indices, records)

    row_count = len(catalogue.ra)
    all_rows, all_image_indices = make_unscored_rows(row_count, Flag.OUTSIDE), np.full(row_count, -1)
    all_rows["flags"][np.isnan(catalogue.ra + catalogue.dec)] = Flag.NO_POSITION
    catalogue_indices = survey.rows["catalogue_index"][kept]
    all_image_indices[catalogue_indices] = image_indices
    for start in range(0, len(kept), _COPY_ROW_COUNT):
        batch = slice(start, start + _COPY_ROW_COUNT)
        all_rows[catalogue_indices[batch]] = survey.rows[kept[batch]]
    all_rows["ra"], all_rows["dec"] = catalogue.ra, catalogue.dec
    return MergedRows(all_rows, all_image_indices, records)


def _convert_noise_units(survey: SurveyRows, records: list[ImageRecord]) -> Floats:
    """Return each row's local noise in the unit of the first image that has one; NaN if incompatible."""
    units = [record.unit if isinstance(record, ImageMetadata) else "" for record in records]
    common_unit = next(filter(None, units), "")
    scales = np.full(len(units), np.nan)
    for index, unit in enumerate(units):
        with suppress(SkysiftError):
            scales[index] = compute_unit_scale(unit, common_unit)
    return survey.rows["local_noise"] * scales[survey.image_indices]
