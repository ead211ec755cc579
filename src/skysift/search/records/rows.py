"""The rows that a search computes per image, before they are merged, named and ranked."""

from collections.abc import Sequence
from math import nan
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.coordinates.spherical import Floats
from skysift.coordinates.wcs import CelestialWcs
from skysift.measures.structure import Segmentation
from skysift.photometry.measurement import ObjectMeasurement
from skysift.photometry.sky import ImageObjects, convert_to_sky
from skysift.photometry.units import FluxScale
from skysift.search.flags import Flag
from skysift.search.records.objects import ObjectTables
from skysift.search.records.schema import COLUMNS

#: Half the side of the box round a catalogue row or a cutout's centre that is checked for blanks.
TARGET_RADIUS_PIX = 32

_MEASURED_COLUMNS = {name: spec.dtype for name, spec in COLUMNS.items() if spec.is_measured}
#: The schema's measured columns, then fields that the table omits. ``local_noise`` and ``edge_distance``
#: rank the detections of one object in several mosaics; ``catalogue_index`` is the catalogue's row.
ROW_DTYPE = np.dtype(
    [*_MEASURED_COLUMNS.items(), ("local_noise", "f4"), ("edge_distance", "f4"), ("catalogue_index", "i4")]
)
Rows = NDArray[np.void]

_FILL_VALUES = {name: nan for name, dtype in _MEASURED_COLUMNS.items() if np.dtype(dtype).kind == "f"}
_FILL_VALUES |= {
    "local_noise": np.inf,
    "catalogue_index": -1,
    "x_min": -1,
    "x_max": -1,
    "y_min": -1,
    "y_max": -1,
}
_UNSCORED_ROW = np.array(tuple(_FILL_VALUES.get(name, 0) for name in ROW_DTYPE.names or ()), ROW_DTYPE)


class ImageDetections(NamedTuple):
    """One image's detections and geometry. ``is_blanked`` marks each that has blank pixels near it."""

    segmentation: Segmentation[ObjectMeasurement]
    is_blanked: NDArray[np.bool_]
    shape: tuple[int, int]
    sky: CelestialWcs | None
    flux_scale: FluxScale


def make_unscored_rows(row_count: int, flag: Flag | int = 0) -> Rows:
    """Return rows that hold only ``flag``."""
    rows = np.full(row_count, _UNSCORED_ROW)
    rows["flags"] = flag
    return rows


def get_flag_radius(segmentation: Segmentation[ObjectMeasurement], min_radius_pix: float) -> Floats:
    """Return half the side of the box round each detection in which a blank sets a flag."""
    radii = [measurement.radius_pix for measurement in segmentation.descriptions]
    return np.maximum(np.array([*radii, 0.0])[segmentation.object_indices], min_radius_pix)


def build_rows(images: Sequence[ImageDetections], min_radius_pix: float) -> tuple[Rows, ObjectTables]:
    """Return one row per detection, in order, and their objects.

    A row has the edge flag if its outline touches the image's edge, or a box of half-side ``min_radius_pix``
    crosses it. Several images are converted at once because, for a cutout's single row, the overhead of the
    NumPy calls would cost as much as the score.
    """
    segmentations = [image.segmentation for image in images]
    counts = [len(segmentation.object_indices) for segmentation in segmentations]
    rows = make_unscored_rows(sum(counts))
    for name in ("x", "y", "complexity"):
        rows[name] = np.concatenate(
            [getattr(segmentation.detections, name) for segmentation in segmentations]
        )

    measurements = [
        measurement for segmentation in segmentations for measurement in segmentation.descriptions
    ]
    indices = np.concatenate([segmentation.object_indices for segmentation in segmentations])
    first_ids = np.cumsum([1, *(len(segmentation.descriptions) for segmentation in segmentations[:-1])])
    has_object = indices >= 0
    rows["object_id"] = has_object * (indices + first_ids.repeat(counts))
    x, y = rows["x"], rows["y"]
    objects = [ImageObjects(image.segmentation.descriptions, image.sky, image.flux_scale) for image in images]
    converted = convert_to_sky(objects, x, y, np.arange(len(images)).repeat(counts))
    rows["ra"], rows["dec"] = converted.row_ra, converted.row_dec
    for name, values in converted.columns.items():
        if name in _MEASURED_COLUMNS:
            rows[name][has_object] = values[rows["object_id"][has_object] - 1]
    if segmentations[0].detections.snr is not None:
        rows["snr"] = np.concatenate([segmentation.detections.snr for segmentation in segmentations])

    height, width = np.repeat([image.shape for image in images], counts, axis=0).T
    edge_distance = np.minimum(np.minimum(x, y), np.minimum(width - 1 - x, height - 1 - y)) + 0.5
    touches_edge = (
        (rows["x_min"] == 0)
        | (rows["y_min"] == 0)
        | (rows["x_max"] == width - 1)
        | (rows["y_max"] == height - 1)
    )
    rows["flags"] = (
        (touches_edge | (edge_distance < min_radius_pix)) * Flag.EDGE.value
        | np.concatenate([image.is_blanked for image in images]) * Flag.BLANKED.value
        | np.concatenate([segmentation.is_artefact for segmentation in segmentations]) * Flag.ARTEFACT.value
        | np.isnan(rows["complexity"]) * Flag.UNUSABLE.value
    )
    return rows, ObjectTables.from_measurements(measurements, converted.components)


def concatenate_rows(parts: Sequence[tuple[Rows, ObjectTables]]) -> tuple[Rows, ObjectTables]:
    """Join the rows of several results, keeping their objects' numbers distinct."""
    offsets = np.cumsum([0, *(objects.count for _, objects in parts[:-1])])
    rows = np.concatenate([rows for rows, _ in parts])
    rows["object_id"] += (rows["object_id"] > 0) * offsets.repeat([len(rows) for rows, _ in parts])
    return rows, ObjectTables.concatenate([objects for _, objects in parts], offsets.tolist())
