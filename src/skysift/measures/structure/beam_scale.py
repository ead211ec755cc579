"""Detection on one tile: its point sources, and the bits at the beam's own scale.

The results lie on cells about one beam wide, which is all that the coarser scales need.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.measures.base import Tile
from skysift.measures.estimation.background import PEDESTAL_FACTOR, estimate_background, estimate_noise
from skysift.measures.estimation.bad_pixels import repair_pixels
from skysift.measures.estimation.beam import MAX_WIDTH, MIN_CALIBRATOR_COUNT, fit_calibrators, is_calibrator
from skysift.measures.estimation.gaussian_fit import FREE_FIT
from skysift.measures.estimation.local_beam import may_be_instrumental
from skysift.measures.estimation.model import ImageModel
from skysift.measures.estimation.peaks import find_peaks
from skysift.measures.jit import compile_kernel
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import Mask, Records, SampledGrid, Values, find_above
from skysift.measures.structure.code_length import compute_code_length
from skysift.measures.structure.point_sources import subtract_points
from skysift.measures.structure.sampling import THINNING_SIGMA, Sampling

#: The estimate of the noise scatters by up to this factor, so within it a user's noise map holds.
_NOISE_MAP_TOLERANCE = 1.2
#: About the greatest number in half precision.
_MAX_HALF = 6e4


class TileDetection(NamedTuple):
    """What is kept of a tile.

    Attributes
    ----------
    corner
        The row and column, in the whole image's cells, of the maps' first cell.
    residual
        What the bits and the points leave of the image, in units of the local noise. NaN where blank.
    bits
        The bits of each cell.
    noise
        The local noise, in units of the typical noise.
    points, calibrators
        `POINT` and `FREE_FIT` records, for the peaks in the tile's core.
    """

    corner: NDArray[np.int64]
    residual: NDArray[np.floating]
    bits: NDArray[np.floating]
    noise: NDArray[np.floating]
    points: Records
    calibrators: Records


def detect_in_tile(
    tile: Tile, model: ImageModel, sampling: Sampling, parameters: StructureParameters
) -> TileDetection:
    """Reduce a tile to its cells and its points."""
    image, noise_map = _normalise_tile(tile, model, sampling)
    values, resolution, ratio = (
        image.values,
        sampling.beam_pix / sampling.stride,
        sampling.cell_pix // sampling.stride,
    )
    background, noise = _estimate_background_and_noise(
        image, resolution, model, noise_map is not None, parameters
    )

    radius = max(1, int(sampling.minor_pix / sampling.stride / 2.5))
    peaks = find_peaks(values, background, noise, parameters.source_snr - 1, radius)
    x0, y0 = image.get_origin(model.shape)
    x, y = x0 + peaks["column"] * image.step, y0 + peaks["row"] * image.step
    beams, is_inside = (
        sampling.to_samples(model.beam.get_covariances(x, y)),
        _is_in_core(x, y, tile, model.shape),
    )
    is_bright = is_inside & (peaks["amplitude"] > parameters.calibrator_snr * peaks["noise"])
    calibrators = np.empty(0, FREE_FIT)
    if model.levels.has_sky and is_bright.sum() >= (
        MIN_CALIBRATOR_COUNT if tile.core == (slice(0, model.shape[0]), slice(0, model.shape[1])) else 1
    ):
        calibrators = fit_calibrators(values, peaks[is_bright], beams[is_bright], MAX_WIDTH)
        is_usable = is_calibrator(calibrators, parameters)
        calibrators = calibrators[is_usable]
        calibrators = calibrators[
            may_be_instrumental(values, calibrators, beams[is_bright][is_usable], parameters)
        ]
        _convert_to_pixels(calibrators, x0, y0, sampling)

    rows, columns = peaks["row"].copy(), peaks["column"].copy()
    is_clipped = values == 0 if model.levels.floor > -math.inf else None
    tolerance = np.zeros(values.shape, np.float32)
    points = subtract_points(values, background, tolerance, peaks, beams, parameters.record)
    if noise_map is not None:
        points["amplitude"] *= noise_map[rows, columns]
    is_kept = is_inside & (points["amplitude"] > 0)
    points = points[is_kept]
    _convert_to_pixels(points, x[is_kept], y[is_kept], sampling)
    if is_clipped is not None:
        values[is_clipped] = 0  # The wings of the points were clipped already.

    bits = compute_code_length(values, background, noise, tolerance, parameters.beam_scale_snr, resolution)
    cells = image.downsample(sampling.cell_sigma_pix, ratio)
    top, left = image.cy - cells.cy * ratio, image.cx - cells.cx * ratio
    cell_bits, cell_noise = _bin_on_cells(
        bits, noise if noise_map is None else noise * noise_map, top, left, ratio, *cells.values.shape
    )
    core, corner = _get_core_slices(cells, tile, model.shape)
    maps = [array[core] for array in (cells.values, cell_bits, cell_noise)]
    if sampling.cell_dtype is np.float16:
        maps = [array.clip(-_MAX_HALF, _MAX_HALF).astype(np.float16) for array in maps]
    return TileDetection(np.array(corner), maps[0], maps[1], maps[2], points, calibrators)


def _normalise_tile(tile: Tile, model: ImageModel, sampling: Sampling) -> tuple[SampledGrid, Values | None]:
    """Return the thinned tile in units of the noise, and the user's noise map over the typical noise."""
    values = model.levels.normalise(tile.pixels)
    cy, cx = ((side - 1) / 2 - start for side, start in zip(model.shape, tile.origin, strict=True))
    grids = [SampledGrid(values, cy, cx, 1)]
    if tile.noise is not None:
        noise_map = (np.where(tile.noise > 0, tile.noise, np.nan) / model.levels.noise).astype(np.float32)
        values /= noise_map
        grids.append(grids[0].with_values(noise_map))
    repair_pixels(values, sampling.minor_pix, sampling.major_pix)
    if sampling.stride > 1:
        grids = [grid.downsample(THINNING_SIGMA * sampling.stride, sampling.stride) for grid in grids]
    return grids[0], grids[1].values if tile.noise is not None else None


def _estimate_background_and_noise(
    image: SampledGrid,
    resolution: float,
    model: ImageModel,
    has_noise_map: bool,
    parameters: StructureParameters,
) -> tuple[Values, Values]:
    values, cy, cx, _ = image
    if not model.levels.has_sky:
        return np.zeros(values.shape, np.float32), np.ones(values.shape, np.float32)
    background, valid = estimate_background(values, cy, cx, resolution, 1.0, parameters)
    expected = PEDESTAL_FACTOR / model.levels.skew
    noise = estimate_noise(values, background, valid, cy, cx, resolution, expected, 0.0, parameters)
    if model.levels.skew > 1:
        # Noise that is never negative has a mean in proportion to its width.
        noise = np.maximum(
            noise * model.levels.skew, 1 + background * (model.levels.noise / model.levels.zero)
        )
    if has_noise_map:
        noise = np.maximum(noise / _NOISE_MAP_TOLERANCE, 1)
    return background, noise.astype(np.float32, copy=False)


def _is_in_core(x: NDArray[Any], y: NDArray[Any], tile: Tile, shape: tuple[int, int]) -> Mask:
    is_inside = np.ones(len(x), bool)
    for position, core, side in zip((y, x), tile.core, shape, strict=True):
        if core.start > 0:
            is_inside &= position >= core.start
        if core.stop < side:
            is_inside &= position < core.stop
    return is_inside


def _convert_to_pixels(records: Records, x0: Any, y0: Any, sampling: Sampling) -> None:
    """Convert positions and shapes from thinned samples to the whole image's pixels, in place."""
    if sampling.stride > 1:
        area = np.sqrt(records["xx"] * records["yy"] - records["xy"] ** 2) * sampling.stride**2
        for name in ("x", "y", "xx", "xy", "yy"):
            records[name] *= sampling.stride ** len(name)
        for name in ("xx", "yy"):
            records[name] = np.maximum(records[name] - sampling.blur_variance, records[name] * 0.7)
        records["amplitude"] *= area / np.sqrt(
            np.maximum(records["xx"] * records["yy"] - records["xy"] ** 2, 0.3 * area**2)
        )
    records["x"] += x0
    records["y"] += y0


@compile_kernel
def _bin_on_cells(
    bits: Values, noise: Values, top: float, left: float, ratio: int, rows: int, columns: int
) -> tuple[Values, Values]:
    """Sum the bits and sample the noise on cells ``ratio`` samples apart, the first at ``[top, left]``."""
    height, width = bits.shape
    totals, cell_noise = np.zeros((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    for y in range(height):
        row = bits[y]
        x = find_above(row, 0 * y, np.float32(0))
        while x < width:  # Shared among the four nearest cells, so that no direction is preferred.
            j, i = int((y - top) / ratio), int((x - left) / ratio)
            down, across = (y - top - j * ratio) / ratio, (x - left - i * ratio) / ratio
            below, right = min(j + 1, rows - 1), min(i + 1, columns - 1)
            totals[j, i] += row[x] * (1 - down) * (1 - across)
            totals[j, right] += row[x] * (1 - down) * across
            totals[below, i] += row[x] * down * (1 - across)
            totals[below, right] += row[x] * down * across
            x = find_above(row, x + 1, np.float32(0))
    for j in range(rows):
        position = min(max(top + j * ratio, 0.0), height - 1.0)
        first, second = noise[int(position)], noise[int(position + 0.5)]
        for i in range(columns):
            position = min(max(left + i * ratio, 0.0), width - 1.0)
            x, following = int(position), int(position + 0.5)
            cell_noise[j, i] = (first[x] + first[following] + second[x] + second[following]) / 4
    return totals, cell_noise


def _get_core_slices(
    cells: SampledGrid, tile: Tile, shape: tuple[int, int]
) -> tuple[tuple[slice, ...], list[int]]:
    """Return the tile's cells that lie in its core, and where they start in the whole image's."""
    spans, corner = [], []
    for core, side, centre in zip(tile.core, shape, (cells.cy, cells.cx), strict=True):
        middle = (side - 1) / 2
        half = math.ceil(middle / cells.step)
        first = -half if core.start == 0 else math.ceil((core.start - middle) / cells.step)
        stop = half + 1 if core.stop == side else math.ceil((core.stop - middle) / cells.step)
        spans.append(slice(int(centre) + first, int(centre) + stop))
        corner.append(half + first)
    return tuple(spans), corner
