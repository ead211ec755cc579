"""Outlining a scene's objects in batches.

Each object takes two kernels, with the labelling of its islands between them. Threads would spend more time
waiting for the GIL than computing if Python called each step.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.measures.base import Reader
from skysift.measures.estimation.bad_pixels import repair_pixels
from skysift.measures.estimation.covariance import compute_axes
from skysift.measures.estimation.model import ImageModel
from skysift.measures.jit import compile_kernel, compile_on_demand
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import Indices, Mask, Records, Values, copy_box
from skysift.measures.structure.multiscale import Mapper
from skysift.measures.structure.objects import reliability, surroundings
from skysift.measures.structure.objects.outlines import (
    label_islands,
    measure_outline,
    remove_minor_islands,
    trace_outline,
)
from skysift.measures.structure.objects.records import OUTLINE, Box, ObjectImage
from skysift.measures.structure.objects.scores import score_outlines
from skysift.measures.structure.sampling import Sampling
from skysift.measures.structure.scene import Scene

#: A box reaches beyond its object's cells by this many beams, and by this fraction of the object's extent.
_MARGIN_BEAMS, _MARGIN_FRACTION = 3.0, 0.1
#: Boxes whose first pixels lie in one square of this side are read together.
_BATCH_PIX = 384
#: A wider box is binned to this side, which bounds the memory.
_MAX_BOX_PIX = 2048
#: The ambient noise is that within this many cells of the box.
_AMBIENT_CELLS = 10


class _Region(NamedTuple):
    """A batch's normalised samples, the noise on its cells, and the points near it."""

    values: Values
    top: int
    left: int
    noise: Values
    cell_top: int
    cell_left: int
    points: Records
    point_owners: Indices


class _Geometry(NamedTuple):
    """The fields of `Sampling` that kernels need, in pixels."""

    beam: float
    minor: float
    major: float
    cell: float
    cell_x0: float
    cell_y0: float


class ObjectTracer:
    """Outlines the objects of a scene. Its methods are thread-safe."""

    def __init__(
        self,
        scene: Scene,
        model: ImageModel,
        sampling: Sampling,
        parameters: StructureParameters,
        read: Reader,
    ) -> None:
        self._scene, self._model, self._sampling = scene, model, sampling
        self._parameters, self._read = parameters, read
        axes = sampling.beam_pix, sampling.minor_pix, sampling.major_pix
        self._geometry = _Geometry(*axes, float(sampling.cell_pix), *sampling.cell_origin)
        order = scene.points["y"].argsort(kind="stable")
        self._points, self._point_owners = scene.points[order], scene.point_owners[order]
        self._point_rows = self._points["y"].copy()
        self._is_point = scene.objects["xx"] + scene.objects["yy"] < 0.7 * sampling.beam_pix**2

    def trace_objects[Description](
        self,
        indices: Indices,
        min_bits: float,
        describe: Callable[[ObjectImage], Description],
        mapper: Mapper,
    ) -> tuple[Records, list[Description]]:
        """Return the `OUTLINE` record and the description of each of ``indices`` that scores ``min_bits``."""
        batches: dict[tuple[int, int], list[Box]] = {}
        for box in map(self._get_box, indices.tolist()):
            is_large = max(box.bottom - box.top, box.right - box.left) > _BATCH_PIX
            key = (-1, box.object_index) if is_large else (box.top // _BATCH_PIX, box.left // _BATCH_PIX)
            batches.setdefault(key, []).append(box)
        task = partial(self._trace_batch, min_bits, describe)
        results = list((mapper if len(batches) > 1 else map)(task, [batches[key] for key in sorted(batches)]))
        if len(results) == 1:
            return results[0]
        outlines = np.concatenate([np.empty(0, OUTLINE), *(outlines for outlines, _ in results)])
        return outlines, [description for _, descriptions in results for description in descriptions]

    def _get_box(self, index: int) -> Box:
        part, (height, width) = self._scene.objects[index], self._model.shape
        x_min, x_max, y_min, y_max = (float(part[name]) for name in ("x_min", "x_max", "y_min", "y_max"))
        # The small offset keeps the rounding of whole numbers symmetric under flips.
        margin = (
            _MARGIN_BEAMS * self._sampling.beam_pix
            + _MARGIN_FRACTION * max(x_max - x_min, y_max - y_min)
            + 0.013
        )
        top, bottom = max(math.ceil(y_min - margin), 0), min(math.floor(y_max + margin) + 1, height)
        left, right = max(math.ceil(x_min - margin), 0), min(math.floor(x_max + margin) + 1, width)
        return Box(index, top, bottom, left, right, math.ceil(max(bottom - top, right - left) / _MAX_BOX_PIX))

    def _trace_batch[Description](
        self, min_bits: float, describe: Callable[[ObjectImage], Description], boxes: list[Box]
    ) -> tuple[Records, list[Description]]:
        region, outlines = self._read_region(boxes), np.zeros(len(boxes), OUTLINE)
        images = [
            self._trace_object(box, region, outline) for box, outline in zip(boxes, outlines, strict=True)
        ]
        scene = self._scene
        beams = scene.beam.select_covariances(outlines["x"], outlines["y"], outlines["fit"])
        limits = scene.width_tolerance, self._sampling.beam_pix, self._parameters.record
        score_outlines(outlines, scene.objects, scene.blend_bits, beams, *limits)
        kept = ((outlines["area"] > 0) & (outlines["bits"] >= min_bits)).nonzero()[0]
        return outlines[kept], [
            describe(images[index](beam=beams[index], fit=outlines["fit"][index])) for index in kept
        ]

    def _get_cells(self, box: Box) -> Box:
        """Return the cells in and around a box whose noise is its ambient noise."""
        (x0, y0), cell_pix, (height, width) = (
            self._sampling.cell_origin,
            self._sampling.cell_pix,
            self._scene.noise.shape,
        )
        return Box(
            box.object_index,
            max(math.ceil((box.top - y0) / cell_pix) - _AMBIENT_CELLS, 0),
            min(math.floor((box.bottom - 1 - y0) / cell_pix) + _AMBIENT_CELLS + 1, height),
            max(math.ceil((box.left - x0) / cell_pix) - _AMBIENT_CELLS, 0),
            min(math.floor((box.right - 1 - x0) / cell_pix) + _AMBIENT_CELLS + 1, width),
            1,
        )

    def _read_region(self, boxes: list[Box]) -> _Region:
        """Read the bounding box of a batch. One that is binned has a single object."""
        _, tops, bottoms, lefts, rights, steps = zip(*boxes, strict=True)
        box = Box(-1, min(tops), max(bottoms), min(lefts), max(rights), steps[0])
        if box.step == 1:
            values = self._model.levels.normalise(
                self._read(slice(box.top, box.bottom), slice(box.left, box.right))
            )
        else:
            values = self._read_binned(box)
        cells, margin = self._get_cells(box), _MARGIN_BEAMS * self._sampling.major_pix
        noise = self._scene.noise[cells.top : cells.bottom, cells.left : cells.right].astype(np.float32)
        rows = slice(*self._point_rows.searchsorted((box.top - margin, box.bottom + margin)))
        return _Region(
            values,
            box.top,
            box.left,
            noise,
            cells.top,
            cells.left,
            self._points[rows],
            self._point_owners[rows],
        )

    def _read_binned(self, box: Box) -> Values:
        """Return the mean of each ``step`` × ``step`` bin, reading a strip at a time."""
        step = box.step
        height, width = max((box.bottom - box.top) // step, 1), max((box.right - box.left) // step, 1)
        binned, strip_rows = (
            np.empty((height, width), np.float32),
            max(_MAX_BOX_PIX**2 // (width * step * step), 1),
        )
        for start in range(0, height, strip_rows):
            stop = min(start + strip_rows, height)
            rows = slice(box.top + start * step, min(box.top + stop * step, box.bottom))
            values = self._model.levels.normalise(
                self._read(rows, slice(box.left, min(box.left + width * step, box.right)))
            )
            binned[start:stop] = values.reshape(stop - start, len(values) // (stop - start), width, -1).mean(
                axis=(1, 3)
            )
        return binned

    def _trace_object(self, box: Box, region: _Region, outline: Any) -> Callable[..., ObjectImage]:
        """Fill ``outline``, and return the `ObjectImage` without the fields that the batch computes."""
        scene, has_sky, parameters = self._scene, self._model.levels.has_sky, self._parameters.record
        part = scene.objects[box.object_index]
        original, values, territory, mask, is_significant, own_points, other_points, level_variance = (
            _isolate_object(
                *region,
                scene.owners,
                self._is_point,
                part,
                box,
                self._get_cells(box),
                self._geometry,
                has_sky,
                parameters,
                outline,
            )
        )
        labels, count = label_islands(mask)
        is_tested = has_sky and bool(part["bits"] >= self._parameters.floor_bits)
        count = _measure_object(
            original,
            values,
            territory,
            mask,
            labels,
            count,
            is_significant,
            own_points,
            box,
            self._geometry.beam,
            is_tested,
            parameters,
            outline,
        )
        if is_tested and outline["residual_snr"] < reliability.MAX_STRIPE_SNR:
            outline["stripe_snr"] = self._measure_stripe(part)
        (x0, y0), noise = _get_first_sample(box), float(outline["noise"])
        return partial(
            ObjectImage,
            values,
            mask,
            territory,
            x0,
            y0,
            box.step,
            noise,
            self._model,
            own_points,
            other_points,
            level_variance=level_variance,
            island_count=count,
        )

    def _measure_stripe(self, part: Any) -> float:
        """Return the significance of a thin object's continuation, and 0 for any other."""
        x, y, xx, xy, yy = (float(part[name]) for name in ("x", "y", "xx", "xy", "yy"))
        (major, minor), (beam, _, _, cell, x0, y0) = compute_axes(xx, xy, yy), self._geometry
        if major <= reliability.MIN_STRIPE_ELONGATION * minor or minor >= 2 * beam:
            return 0.0
        angle, half_length = math.atan2(2 * xy, xx - yy) / 2, int(2 * major / cell) + 2
        return reliability.compute_stripe_snr(
            self._scene.residual, (x - x0) / cell, (y - y0) / cell, angle, half_length
        )


@compile_on_demand
def _get_first_sample(box: Box) -> tuple[float, float]:
    """Return the pixel ``(x, y)`` on which a box's first sample is centred."""
    return box.left + (box.step - 1) / 2, box.top + (box.step - 1) / 2


@compile_kernel
def _isolate_object(
    region: Values,
    top: int,
    left: int,
    noise: Values,
    cell_top: int,
    cell_left: int,
    points: Records,
    point_owners: Indices,
    owners: NDArray[np.int32],
    is_point: Mask,
    part: Any,
    box: Box,
    cells: Box,
    geometry: _Geometry,
    has_sky: bool,
    parameters: Any,
    outline: Any,
) -> tuple[Values, Values, NDArray[np.uint8], Mask, bool, Records, Records, float]:
    """Subtract an object's neighbours and background, and threshold it. The first arguments are a `_Region`.

    Returns the samples before and after that, their territory, the results of `trace_outline` and of
    `select_points`, and that of `subtract_plane`.
    """
    step, beam, (x0, y0) = box.step, geometry.beam / box.step, _get_first_sample(box)
    height, width = (box.bottom - box.top, box.right - box.left) if step == 1 else region.shape
    original = copy_box(region, box.top - top, box.left - left, height, width)
    if step == 1:
        repair_pixels(original, geometry.minor, geometry.major)
    cell_x, cell_y = (x0 - geometry.cell_x0) / geometry.cell, (y0 - geometry.cell_y0) / geometry.cell
    territory = surroundings.map_territory(
        owners, box.object_index + 1, is_point, cell_x, cell_y, step / geometry.cell, height, width
    )
    own_points, other_points = surroundings.select_points(
        points, point_owners, box, _MARGIN_BEAMS * geometry.major
    )
    values = copy_box(original, 0 * top, 0 * top, height, width)
    surroundings.subtract_point_models(values, other_points, x0, y0, step)
    outline.index = box.object_index
    surroundings.estimate_box_noise(noise, cell_top, cell_left, owners, cells, outline)
    level_variance = max_sigma = 0.0
    if has_sky:
        level_variance = surroundings.subtract_plane(values, territory, outline.noise, beam)
        # Smoothing by more than a fraction of the object's width would blur its outline.
        _, minor = compute_axes(part.xx, part.xy, part.yy)
        max_sigma = max(0.5 * beam, minor / step * (1 + part.diffuse_bits / part.mass) / 4)
    mask, is_significant = trace_outline(
        values, territory, outline.noise, beam, max_sigma, parameters.outline_snr
    )
    return original, values, territory, mask, is_significant, own_points, other_points, level_variance


@compile_kernel
def _measure_object(
    original: Values,
    values: Values,
    territory: NDArray[np.uint8],
    mask: Mask,
    labels: NDArray[np.int32],
    island_count: int,
    is_significant: bool,
    own_points: Records,
    box: Box,
    beam_pix: float,
    is_tested: bool,
    parameters: Any,
    outline: Any,
) -> int:
    """Finish ``mask``, fill ``outline`` and return the island count. ``is_tested`` adds the negated image."""
    (x0, y0), beam = _get_first_sample(box), beam_pix / box.step
    if is_significant and island_count > 1:
        island_count = remove_minor_islands(mask, labels, island_count, values, outline.noise, beam)
    measure_outline(values, mask, territory, outline.noise, beam, x0, y0, box.step, outline)
    if is_tested:
        residual = copy_box(values, 0 * box.top, 0 * box.top, values.shape[0], values.shape[1])
        surroundings.subtract_point_models(residual, own_points, x0, y0, box.step)
        reliability.measure_negative_image(original, residual, mask, beam, outline, parameters)
    return island_count
