"""From the tiles' detections to a whole image's objects, on its cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.measures.estimation.beam import MIN_CALIBRATOR_COUNT
from skysift.measures.estimation.covariance import compute_relative_widths, get_covariances
from skysift.measures.estimation.local_beam import LocalBeam
from skysift.measures.estimation.model import ImageModel
from skysift.measures.jit import compile_kernel
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import FWHM_PER_SIGMA, Floats, Indices, Mask, Records, SampledGrid, Values
from skysift.measures.structure.association import associate_parts, estimate_crowding
from skysift.measures.structure.beam_scale import TileDetection
from skysift.measures.structure.gaussian_bits import compute_width_tolerance, score_points
from skysift.measures.structure.islands import PART, nest_islands, segment_islands
from skysift.measures.structure.likelihood import Field
from skysift.measures.structure.multiscale import Mapper, compute_multiscale_bits
from skysift.measures.structure.sampling import Sampling

#: An island of fewer bits is noise wherever it lies.
_MIN_ISLAND_BITS = 0.03
#: The brightest points of a small image may be its target's own parts, so they say nothing about the field.
_OWN_POINT_COUNT = 3


class ImageDetection(NamedTuple):
    """The tiles' detections joined, with the bits of every scale.

    Points are in decreasing order of amplitude.
    """

    sharp: SampledGrid
    diffuse: SampledGrid
    residual: NDArray[np.floating]
    noise: NDArray[np.floating]
    points: Records
    calibrators: Records


@dataclass(frozen=True)
class Scene:
    """An image's objects, before they are outlined.

    Attributes
    ----------
    objects
        A `PART` record for each.
    points, point_owners
        A `POINT` record for each point source, and the index of its object.
    owners
        For each cell, 1 more than the index of its object, or 0.
    bits, noise, residual
        The maps of `TileDetection`, with the bits of every scale. ``bits`` is NaN where the image is blank.
    blend_bits
        For each object, the bits that a chance blend with a point source could give it.
    width_tolerance
        By how much, in the logarithm, a plain source can be wider than the beam.
    """

    objects: Records
    points: Records
    point_owners: Indices
    owners: NDArray[np.int32]
    bits: Values
    noise: NDArray[np.floating]
    residual: NDArray[np.floating]
    blend_bits: Floats
    beam: LocalBeam
    width_tolerance: float


class _Islands(NamedTuple):
    """The cells of one map of bits, highest first, and the index of each one's island among all the parts."""

    cells: Indices
    part_indices: Indices
    #: The arguments of `_paint_owners` that relate the map to the sharp one.
    placement: tuple[int, int, int, int]

    def paint_owners(self, owners: NDArray[np.int32], numbers: NDArray[np.int32]) -> None:
        """Give each cell of ``owners`` under an island that island's element of ``numbers``."""
        _paint_owners(owners, self.cells, numbers[self.part_indices], *self.placement)


def join_tiles(
    tiles: Iterable[TileDetection],
    model: ImageModel,
    sampling: Sampling,
    parameters: StructureParameters,
    mapper: Mapper,
) -> ImageDetection:
    """Join the tiles' maps, and detect at the wider scales."""
    residual, noise, bits = (
        sampling.make_cell_grid(dtype) for dtype in (sampling.cell_dtype, sampling.cell_dtype, np.float32)
    )
    point_lists, calibrator_lists = [], []
    for tile in tiles:
        (top, left), (height, width) = tile.corner.tolist(), tile.bits.shape
        region = slice(top, top + height), slice(left, left + width)
        residual.values[region], noise.values[region], bits.values[region] = (
            tile.residual,
            tile.noise,
            tile.bits,
        )
        point_lists.append(tile.points)
        calibrator_lists.append(tile.calibrators)
    diffuse = compute_multiscale_bits(
        residual, bits.values, sampling, model.levels.has_sky, parameters, mapper
    )
    return ImageDetection(
        bits,
        diffuse,
        residual.values,
        noise.values,
        *map(_sort_by_amplitude, (point_lists, calibrator_lists)),
    )


def _sort_by_amplitude(lists: list[Records]) -> Records:
    """Join the tiles' records in an order that no tiling can change."""
    records = np.concatenate(lists) if len(lists) > 1 else lists[0]
    return (
        records[np.lexsort((records["x"], records["y"], -records["amplitude"]))]
        if len(records) > 1
        else records
    )


def build_scene(
    detection: ImageDetection,
    model: ImageModel,
    sampling: Sampling,
    parameters: StructureParameters,
    mapper: Mapper,
) -> Scene:
    """Segment and associate. The maps of bits in ``detection`` are overwritten."""
    sharp, diffuse, residual, noise, points, calibrators = detection
    beam = LocalBeam(model.beam, calibrators, parameters)
    point_parts, width_tolerance = _make_point_parts(points, beam, sampling, parameters)
    parts, hosts, is_kept, islands = _segment_maps(detection, point_parts, sampling, parameters, mapper)
    blank_count = np.count_nonzero(np.isnan(residual))
    area = (residual.size - blank_count) * (sampling.cell_pix / sampling.beam_pix) ** 2
    roots = nest_islands(parts, hosts, parameters.record)
    field = _make_field(parts[roots == np.arange(len(roots))], len(points), area, sampling, parameters)
    crowding = estimate_crowding(parts, len(points), field, mapper)
    associate_parts(parts, roots, crowding, field, parameters, mapper)

    numbers = np.zeros(len(is_kept), np.int32)
    is_root = roots == np.arange(len(roots))
    objects, numbers[is_kept] = parts[is_root], is_root.cumsum()[roots]
    # An unattached island of the noise owns no cells, so that it leaves no hole in a neighbour's outline.
    is_source = np.append(False, objects["mass"] > parameters.floor_bits)
    is_source[numbers[: len(points)]] = True
    numbers *= is_source[numbers]
    bits, has_sharp_bits = sharp.values, sharp.values > 0
    if len(islands[0].cells):
        diffuse.values[...] /= 4  # Each of its cells is shared among four.
        bits += diffuse.upsample(sharp)
    owners = np.zeros(residual.shape, np.int32)
    for map_islands in islands:
        map_islands.paint_owners(owners, numbers)
    _paint_points(
        owners, bits, has_sharp_bits, point_parts, numbers, *sampling.cell_origin, sampling.cell_pix
    )
    if blank_count:
        bits[np.isnan(residual) & (bits == 0)] = np.nan
    blend_bits = _compute_blend_bits(point_parts["mass"], area, crowding[is_root], parameters)
    return Scene(
        objects,
        points,
        numbers[: len(points)] - np.int64(1),
        owners,
        bits,
        noise,
        residual,
        blend_bits,
        beam,
        width_tolerance,
    )


def _segment_maps(
    detection: ImageDetection,
    point_parts: Records,
    sampling: Sampling,
    parameters: StructureParameters,
    mapper: Mapper,
) -> tuple[Records, Indices, Mask, tuple[_Islands, _Islands]]:
    """Return the significant parts, the diffuse one beneath each or -1, their mask, and the islands.

    The parts are the points, the sharp islands and the diffuse ones. The diffuse `_Islands` come first.
    """
    sharp, diffuse, residual, _, points, _ = detection
    limits = (sampling.beam_pix / FWHM_PER_SIGMA) ** 2, parameters.deblend_contrast, parameters.cut_bits
    (sharp_cells, sharp_labels, sharp_parts), (diffuse_cells, diffuse_labels, diffuse_parts) = mapper(
        lambda grid: segment_islands(
            grid.values,
            points if grid is sharp else points[:0],
            grid.get_origin(sampling.shape),
            grid.step,
            *limits,
        ),
        (sharp, diffuse),
    )
    sharp_peaks = np.empty(len(sharp_parts), np.int64)
    sharp_peaks[sharp_labels[::-1]] = sharp_cells[::-1]
    sharp_parts["level"] = residual.reshape(-1)[sharp_peaks]
    diffuse_parts["diffuse_bits"] = diffuse_parts["bits"]
    _fill_plateaus(sharp_parts, sharp_cells, sharp_labels, residual, sampling)
    parts = np.frombuffer(bytearray().join((point_parts, sharp_parts, diffuse_parts)), PART)
    first_sharp, first_diffuse = len(point_parts), len(point_parts) + len(sharp_parts)
    is_kept = parts["mass"] > _MIN_ISLAND_BITS
    is_kept[:first_sharp] = True

    corner = int(sharp.cy - 2 * diffuse.cy), int(sharp.cx - 2 * diffuse.cx)
    diffuse_islands = _Islands(
        diffuse_cells, first_diffuse + diffuse_labels, (diffuse.values.shape[1], *corner, 2)
    )
    sharp_islands = _Islands(sharp_cells, first_sharp + sharp_labels, (residual.shape[1], 0, 0, 1))
    owners, hosts = np.zeros(residual.shape, np.int32), np.full(len(parts), -1)
    diffuse_islands.paint_owners(owners, (is_kept * is_kept.cumsum()).astype(np.int32))
    hosts[first_sharp:first_diffuse] = owners.reshape(-1)[sharp_peaks] - 1
    return parts[is_kept], hosts[is_kept], is_kept, (diffuse_islands, sharp_islands)


def _fill_plateaus(
    parts: Records, cells: Indices, labels: Indices, residual: NDArray[np.floating], sampling: Sampling
) -> None:
    """Mark as solid each island whose centre is as bright as its cells: a plateau's bits lie on its rim."""
    if len(hollow := (parts["solidity"] < 1).nonzero()[0]):
        means = (np.bincount(labels, residual.reshape(-1)[cells]) / np.bincount(labels))[hollow]
        x, y = (
            (parts[name][hollow] - start) / sampling.cell_pix
            for name, start in zip("xy", sampling.cell_origin, strict=True)
        )
        centres = residual[np.rint(y).astype(np.intp), np.rint(x).astype(np.intp)]
        parts["solidity"][hollow[centres > np.maximum(means - 1, 0.7 * means)]] = 1


def _make_point_parts(
    points: Records, beam: LocalBeam, sampling: Sampling, parameters: StructureParameters
) -> tuple[Records, float]:
    """Return a `PART` for each point, and the tolerance of their widths."""
    parts, tolerance = np.zeros(len(points), PART), compute_width_tolerance(sampling.beam_arcsec, parameters)
    beams = beam.select_covariances(points["x"], points["y"], points)
    is_bright = points["snr"] > 1.5 * parameters.calibrator_snr
    if np.count_nonzero(is_bright) > MIN_CALIBRATOR_COUNT:
        # Most sources are plain, so their typical excess is the image's own blur.
        _, widths = compute_relative_widths(get_covariances(points[is_bright]), beams[is_bright])
        tolerance = max(tolerance, 1.5 * float(np.log(np.sort(widths)[len(widths) // 2])))
    score_points(points, beams, tolerance, sampling.beam_pix, sampling.major_pix, parameters.record, parts)
    return parts, tolerance


def _make_field(
    parts: Records, point_count: int, area: float, sampling: Sampling, parameters: StructureParameters
) -> Field:
    """The image's counts are extended by a typical field that is just large enough to hold one source."""
    area += (3600 / sampling.beam_arcsec) ** 2 / parameters.source_density
    density = (max(point_count - _OWN_POINT_COUNT, 0) + 1) / area
    return Field(
        sampling.beam_pix, sampling.beam_arcsec, area, density, np.sort(parts["mass"]), np.sort(parts["bits"])
    )


def _compute_blend_bits(
    masses: Floats, area: float, crowding: Floats, parameters: StructureParameters
) -> Floats:
    """Return the mass of a point that is the brightest in one `blend_area`: the field's confusion limit."""
    if len(masses) <= _OWN_POINT_COUNT:
        return np.zeros(len(crowding))
    ranks = _OWN_POINT_COUNT + area / parameters.blend_area / crowding
    return np.interp(ranks, np.arange(len(masses)), np.sort(masses)[::-1], right=0.0)


@compile_kernel
def _paint_owners(
    owners: NDArray[np.int32],
    cells: Indices,
    numbers: NDArray[np.int32],
    width: int,
    top: int,
    left: int,
    ratio: int,
) -> None:
    """Give the cells of a grid ``ratio`` times coarser their numbers, from the lowest cell to the highest."""
    for index in range(len(cells) - 1, -1, -1):
        y, x = top + cells[index] // width * ratio, left + cells[index] % width * ratio
        for j in range(max(y - ratio + 1, 0), min(y + ratio, owners.shape[0])):
            for i in range(max(x - ratio + 1, 0), min(x + ratio, owners.shape[1])):
                if numbers[index] or ratio > 1:
                    owners[j, i] = numbers[index]


@compile_kernel
def _paint_points(
    owners: NDArray[np.int32],
    bits: Values,
    has_sharp_bits: Mask,
    points: Records,
    numbers: NDArray[np.int32],
    x0: float,
    y0: float,
    cell_pix: int,
) -> None:
    """Give each point, faintest first, its own cell, and the adjacent ones that hold no sharp bits."""
    height, width = owners.shape
    for index in range(len(points) - 1, -1, -1):
        x, y = (points[index].x - x0) / cell_pix, (points[index].y - y0) / cell_pix
        for j in range(max(int(y) - 1, 0), min(int(y) + 3, height)):
            for i in range(max(int(x) - 1, 0), min(int(x) + 3, width)):
                squared = (j - y) * (j - y) + (i - x) * (i - x)
                if squared < 0.51 or (squared < 1.21 and not has_sharp_bits[j, i]):
                    owners[j, i] = numbers[index]
    for index in range(len(points)):
        row, column = round((points[index].y - y0) / cell_pix), round((points[index].x - x0) / cell_pix)
        bits[min(max(row, 0), height - 1), min(max(column, 0), width - 1)] += points[index].bits
