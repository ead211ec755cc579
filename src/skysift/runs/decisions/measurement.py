"""Measures the objects that result from decisions, and substitutes them in a copy of the run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from skysift.errors import SkysiftError
from skysift.io.images.reader import Image
from skysift.measures.estimation.model import ImageModel
from skysift.measures.resampling import Records
from skysift.objects.outlines import get_object_tables
from skysift.photometry.components import Membership
from skysift.photometry.edited_outline import EditedBox, measure_edited_outline
from skysift.photometry.outline import decode_outline
from skysift.photometry.sky import ImageObjects, SkyMeasurements, convert_to_sky
from skysift.photometry.units import compute_flux_scale
from skysift.runs.decisions.positions import ComponentIndex
from skysift.runs.decisions.resolution import Decision
from skysift.runs.folder import Run
from skysift.search.image_model import build_image_model, read_sky_pixels
from skysift.search.records.metadata import SearchMode
from skysift.search.records.objects import ObjectTables

#: The box holds the widest aperture, and sky beyond it.
_MARGIN_BEAMS, _MARGIN_FRACTION = 6.0, 0.1
_MAX_BOX_PIXELS = 6000**2


class _MeasuredObject(NamedTuple):
    x: float
    y: float
    sky: SkyMeasurements
    objects: ObjectTables


def apply_decisions(index: ComponentIndex, decisions: Sequence[Decision]) -> Run:
    """Return a run with the same rows, where all rows of a decision share the first one's remeasured object.

    Scores, novelty and shape features stay those of the search. A catalogue's rows keep their positions.
    """
    run = index.run
    if not decisions:
        return run
    table, objects, old_ids = run.table.copy(), get_object_tables(run.table), run.table["object_id"].value
    open_image, parts = cache(partial(_open_image, run)), []
    for decision in decisions:
        ids = old_ids[list(decision.rows)]
        result = _measure_decision(index, decision, *open_image(str(table["file"][decision.rows[0]])))
        values = result.sky.columns | {"object_id": ids[0]}
        if run.metadata.mode is not SearchMode.CATALOGUE:
            values |= {"x": result.x, "y": result.y, "ra": result.sky.row_ra, "dec": result.sky.row_dec}
        for name in values.keys() & set(table.colnames) - {"snr"}:
            table[name][np.isin(old_ids, ids)] = values[name]
        for records in (result.objects.outlines, result.objects.components):
            records["object_id"] = ids[0]
        parts.append(result.objects)

    replaced_ids, merged = old_ids[[row for decision in decisions for row in decision.rows]], {}
    for name in ("outlines", "components"):
        kept = getattr(objects, name)[~np.isin(getattr(objects, name)["object_id"], replaced_ids)]
        records = np.concatenate([kept, *(getattr(part, name) for part in parts)])
        merged[name] = records[records["object_id"].argsort(kind="stable")]
    return Run(run.path, run.metadata, table, replace(objects, **merged))


def _open_image(run: Run, file: str) -> tuple[Image, ImageModel]:
    settings = run.provenance.settings
    try:
        image = run.get_input(file).open(settings).image
    except SkysiftError as error:
        raise SkysiftError(f"{error}; the image is needed to measure a joined or reduced object") from None
    return image, build_image_model(
        image, partial(read_sky_pixels, image), settings.beam, run.provenance.images[file].beam
    )


def _measure_decision(
    index: ComponentIndex, decision: Decision, image: Image, model: ImageModel
) -> _MeasuredObject:
    run, rows = index.run, index.run.table[list(decision.rows)]
    objects, ids = get_object_tables(run.table), rows["object_id"].tolist()
    members = np.concatenate([index.get_members(row) for row in decision.rows])
    listed = np.concatenate([objects.get_components(object_id) for object_id in ids])
    measured = measure_edited_outline(
        _read_box(run, decision, image, model),
        model,
        float(np.mean(rows["rms"].value)) / model.levels.noise,
        index.records[members],
        np.isin(members, decision.detached),
        listed[listed["membership"] == Membership.UNRELATED],
    )
    if measured is None:
        raise SkysiftError(f"{rows['name'][0]}: no pixel is left without its detached components")
    measurement, x, y = measured
    scale = compute_flux_scale(image, model, run.provenance.settings.beam)
    sky = convert_to_sky(
        [ImageObjects([measurement], image.sky, scale)], np.array([x]), np.array([y]), np.zeros(1, np.intp)
    )
    detached = index.records[list(decision.detached)]
    detached["membership"] = Membership.UNRELATED
    components = np.concatenate([sky.components, detached])
    return _MeasuredObject(x, y, sky, ObjectTables.from_measurements([measurement], components))


def _read_box(run: Run, decision: Decision, image: Image, model: ImageModel) -> EditedBox:
    table, objects = run.table, get_object_tables(run.table)
    ids = table["object_id"].value[list(decision.rows)]
    runs: Records = np.concatenate([objects.get_outline(object_id) for object_id in ids.tolist()])
    low = np.array([runs["y"].min(), runs["x_min"].min()])
    high = np.array([runs["y"].max(), runs["x_max"].max()]) + 1
    margin = int(_MARGIN_BEAMS * model.beam.central_beam.major_pix + _MARGIN_FRACTION * max(high - low))
    (top, left), (bottom, right) = (
        (low - margin).clip(0).tolist(),
        (high + margin).clip(0, image.shape).tolist(),
    )
    shape = bottom - top, right - left
    if shape[0] * shape[1] > _MAX_BOX_PIXELS:
        raise SkysiftError(
            f"{table['name'][decision.rows[0]]}: measuring its decision needs {shape[1]:,} × {shape[0]:,} "
            f"pixels, and the limit is {_MAX_BOX_PIXELS:,}; undo the decision"
        )
    other_ids = np.setdiff1d(table["object_id"].value[table["file"] == table["file"][decision.rows[0]]], ids)
    nearby = objects.outlines[(objects.outlines["y"] >= top) & (objects.outlines["y"] < bottom)]
    return EditedBox(
        model.levels.normalise(read_sky_pixels(image, slice(top, bottom), slice(left, right))),
        decode_outline(runs, left, top, shape),
        decode_outline(nearby[np.isin(nearby["object_id"], other_ids)], left, top, shape),
        left,
        top,
    )
