"""The flux, size and component count of an object whose parts are in different mosaics."""

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import breadth_first_order, connected_components
lazy from scipy.spatial import KDTree

from skysift.array_types import Floats, Indices
from skysift.photometry.size import DIRECTION_ANGLES, compute_sky_sizes
from skysift.search.mosaics.deduplication import MIN_CONTINUED_FRACTION
from skysift.search.mosaics.overlaps import OVERLAP, POSITION_TOLERANCE_PIX, SurveyRows

#: The flux that parts share is estimated from its area, with this relative error.
_SHARED_FLUX_ERROR_FRACTION = 0.5


def add_other_parts(survey: SurveyRows, indices: Indices, row: np.void) -> None:
    """Update ``row``, a copy of the first of the rows ``indices``, with the parts that continue it."""
    if not row["size"] > 0:  # The flux of an unresolved source is that of a whole fitted beam.
        return
    indices, shared_fractions = _select_continuations(survey, indices)
    if len(indices) == 1:
        return
    parts = survey.rows[indices]
    shared_flux = parts["flux"] @ shared_fractions
    row["flux"] = parts["flux"].sum() - shared_flux
    row["flux_error"] = np.linalg.norm([*parts["flux_error"], _SHARED_FLUX_ERROR_FRACTION * shared_flux])
    row["component_count"] = _count_components(survey, indices)

    sky = survey.footprints[survey.image_indices[indices[0]]].sky
    assert sky is not None
    extents = [_project_outline(survey, index, indices[0]) for index in indices]
    # The first part's size shows by how much the beam widens an outline at this brightness.
    beam_spread = np.ptp(extents[0], axis=0).max() - row["size"]
    widths = np.maximum(np.ptp(np.concatenate(extents), axis=0) - beam_spread, 0)
    sizes = compute_sky_sizes(widths[None], sky.compute_jacobian(row["x"], row["y"])[None])
    row["size"], row["size_arcsec"], row["position_angle"] = widths.max(), *np.ravel(sizes)


def _select_continuations(survey: SurveyRows, indices: Indices) -> tuple[Indices, Floats]:
    """Return the parts that cuts connect to the first, and the fraction of each that earlier ones cover."""
    sources, targets = np.nonzero(~np.eye(len(indices), dtype=bool))
    overlaps = np.zeros((len(indices),) * 2, OVERLAP)
    overlaps[sources, targets] = survey.measure_overlaps(indices[sources], indices[targets])
    order = breadth_first_order(overlaps["continued"] >= MIN_CONTINUED_FRACTION, 0)[0]
    covered = np.tril(overlaps["covered"][np.ix_(order, order)])
    return indices[order], covered.sum(axis=1).clip(max=1)


def _to_row_pixels(survey: SurveyRows, index: int, reference_index: int, x: Floats, y: Floats) -> Floats:
    """Convert pixels of row ``index``'s image to rows of ``(x, y)`` in that of row ``reference_index``."""
    source, target = (survey.footprints[i].sky for i in survey.image_indices[[index, reference_index]])
    assert source is not None
    assert target is not None
    return np.column_stack(target.to_pixel(*source.to_icrs(x, y))) if len(x) else np.empty((0, 2))


def _project_outline(survey: SurveyRows, index: int, reference_index: int) -> Floats:
    """Return the coordinate of both ends of each run along each of `DIRECTION_ANGLES`."""
    runs = survey.objects.get_outline(survey.rows["object_id"][index])
    x, y = np.append(runs["x_min"], runs["x_max"]), np.tile(runs["y"], 2)
    directions = [np.cos(DIRECTION_ANGLES), np.sin(DIRECTION_ANGLES)]
    return _to_row_pixels(survey, index, reference_index, x, y) @ directions


def _count_components(survey: SurveyRows, indices: Indices) -> int:
    """Count the parts' components, joining those that coincide or are nearest to a saddle on a cut."""
    positions, saddles = [], []
    for index in indices.tolist():
        members = survey.objects.get_members(survey.rows["object_id"][index])
        positions.append(_to_row_pixels(survey, index, indices[0], members["x"], members["y"]))
        image_index = survey.image_indices[index]
        cut = survey.footprints[image_index].cuts.get(index - survey.image_indices.searchsorted(image_index))
        saddles.append(_to_row_pixels(survey, index, indices[0], *(cut.saddles.T if cut else ((), ()))))
    owners, centres = np.arange(len(indices)).repeat(list(map(len, positions))), np.concatenate(positions)
    links = [
        [np.flatnonzero(side)[KDTree(centres[side]).query(points)[1]] for side in (owners == i, owners != i)]
        for i, points in enumerate(saddles)
    ]
    pairs = KDTree(centres).query_pairs(POSITION_TOLERANCE_PIX, output_type="ndarray").T
    first, second = np.concatenate([*links, pairs[:, owners[pairs[0]] != owners[pairs[1]]]], axis=1)
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(len(centres),) * 2)
    return connected_components(graph, directed=False)[0]
