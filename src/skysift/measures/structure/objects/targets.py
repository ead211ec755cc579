"""The object of a given position: the centre of a cutout, or a catalogue row.

A target takes the object that it lies on, or else the best one whose parts it lies between. A point source
that association left alone is an object too, so it inherits nothing from a complex neighbour.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.measures.jit import compile_helper, compile_kernel
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import Floats, Indices, Mask, Records, Values
from skysift.measures.structure.objects.records import HULL_COS, HULL_SIN
from skysift.measures.structure.sampling import Sampling
from skysift.measures.structure.scene import Scene

#: In beams: a target this near a point source is that source, and this near an outline's hull is inside it.
_POINT_RADIUS, _HULL_MARGIN = 0.7, 1.5


class CandidateObjects(NamedTuple):
    """The objects that targets may belong to.

    Attributes
    ----------
    objects
        Their indices in the scene.
    order
        The targets' indices by increasing ``y``.
    point_objects, cell_objects
        For each target, the object of the point source at it and that of its cell, or -1.
    """

    objects: Indices
    order: Indices
    point_objects: Indices
    cell_objects: Indices
    is_blank: Mask


def find_candidate_objects(
    x: Floats, y: Floats, scene: Scene, sampling: Sampling, parameters: StructureParameters
) -> CandidateObjects:
    """Return the objects that need an outline before the targets can be assigned."""
    order = y.argsort()
    is_candidate, point_objects, cell_objects, is_blank = _find_candidates(
        x, y, order, scene.objects, scene.points, scene.point_owners, scene.owners, scene.bits,
        *sampling.cell_origin, sampling.cell_pix, sampling.beam_pix, parameters.floor_bits,
    )  # fmt: skip
    return CandidateObjects(is_candidate.nonzero()[0], order, point_objects, cell_objects, is_blank)


def assign_targets(
    x: Floats, y: Floats, candidates: CandidateObjects, outlines: Records, sampling: Sampling
) -> Indices:
    """Return each target's index in ``outlines``, or -1."""
    return _assign_targets(
        x, y, candidates.order, candidates.point_objects, candidates.cell_objects, outlines, sampling.beam_pix
    )


@compile_helper
def _select_rows(y: Floats, order: Indices, low: float, high: float) -> Indices:
    """Return the targets with ``y`` from ``low`` to ``high``."""
    start, stop = 0, len(order)
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if y[order[middle]] < low else (start, middle)
    while stop < len(order) and y[order[stop]] <= high:
        stop += 1
    return order[start:stop]


@compile_kernel
def _find_candidates(
    x: Floats,
    y: Floats,
    order: Indices,
    objects: Records,
    points: Records,
    point_owners: Indices,
    owners: NDArray[np.int32],
    bits: Values,
    x0: float,
    y0: float,
    cell_pix: int,
    beam_pix: float,
    min_mass: float,
) -> tuple[Mask, Indices, Indices, Mask]:
    is_candidate, is_blank = np.zeros(len(objects), np.bool_), np.zeros(len(x), np.bool_)
    point_objects, cell_objects, distances = (
        np.empty(len(x), np.int64),
        np.empty(len(x), np.int64),
        np.empty(len(x)),
    )
    radius = _POINT_RADIUS * beam_pix
    for target in range(len(x)):
        row = min(max(int((y[target] - y0) / cell_pix + 0.5), 0), owners.shape[0] - 1)
        column = min(max(int((x[target] - x0) / cell_pix + 0.5), 0), owners.shape[1] - 1)
        point_objects[target], cell_objects[target], distances[target] = (
            -1,
            owners[row, column] - 1,
            radius * radius,
        )
        is_blank[target] = bits[row, column] != bits[row, column]
    for index in range(len(points)):
        point = points[index]
        for target in _select_rows(y, order, point.y - radius, point.y + radius):
            squared = (x[target] - point.x) ** 2 + (y[target] - point.y) ** 2
            if squared < distances[target]:
                point_objects[target], distances[target] = point_owners[index], squared
    for target in range(len(x)):
        if point_objects[target] >= 0:
            is_candidate[point_objects[target]] = True
    for index in range(len(objects)):
        part = objects[index]
        if part.mass > min_mass:
            margin = (_HULL_MARGIN + 2) * beam_pix + math.sqrt(part.xx + part.yy) / 2
            for target in _select_rows(y, order, part.y_min - margin, part.y_max + margin):
                is_candidate[index] |= (
                    point_objects[target] < 0 and part.x_min - margin < x[target] < part.x_max + margin
                )
    return is_candidate, point_objects, cell_objects, is_blank


@compile_kernel
def _assign_targets(
    x: Floats,
    y: Floats,
    order: Indices,
    point_objects: Indices,
    cell_objects: Indices,
    outlines: Records,
    beam_pix: float,
) -> Indices:
    assigned, priorities, margin = np.empty(len(x), np.int64), np.zeros(len(x)), _HULL_MARGIN * beam_pix
    for target in range(len(x)):
        assigned[target] = -1
    limits, half = np.empty(len(HULL_COS)), len(HULL_COS) // 2
    for index in range(len(outlines)):
        outline = outlines[index]
        # The host of a curved source may lie on its open side, where the hull is far from the centre.
        length = 0.0
        for k in range(half):
            length = max(length, outline.hull[k] + outline.hull[k + half])
        for k in range(2 * half):
            here, opposite = outline.hull[k], outline.hull[(k + half) % (2 * half)]
            asymmetry = here - opposite - 2 * (outline.x * HULL_COS[k] + outline.y * HULL_SIN[k])
            limits[k] = here + margin + (max(asymmetry, 0.0) if here + opposite < 0.85 * length else 0.0)
        for target in _select_rows(y, order, -limits[3 * half // 2], limits[half // 2]):
            if point_objects[target] >= 0:
                priority = 1.0 * (point_objects[target] == outline.index)
            else:
                priority = np.inf if cell_objects[target] == outline.index else 1 + outline.bits
                for k in range(2 * half):
                    if x[target] * HULL_COS[k] + y[target] * HULL_SIN[k] > limits[k]:
                        priority = 0.0
                        break
            if priority > priorities[target]:
                assigned[target], priorities[target] = index, priority
    return assigned
