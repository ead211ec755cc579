"""Detection at scales wider than the beam, on a whole image's cells."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from skysift.measures.estimation.background import estimate_background, estimate_noise, get_context_radius
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import FWHM_PER_SIGMA, SampledGrid, Values
from skysift.measures.structure import filaments
from skysift.measures.structure.code_length import compute_code_length
from skysift.measures.structure.sampling import Sampling

#: Calls a function on each item, perhaps on several threads, and yields the results in order.
type Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

#: Beams beyond which emission is background, however large the image.
_MAX_SCALE_BEAMS = 30
#: White noise halves from one scale to the next, and real noise never falls faster.
_MIN_NOISE_DECAY = 0.52
#: An image needs this many resolution elements a side to show the noise in each direction.
_MIN_FILAMENT_SIDE = 30
#: The round filters charge for some of a filament's bits again, so they count for this fraction.
_FILAMENT_WEIGHT = 0.8
#: Cells in a strip. Strips bound the memory, and are what threads share.
_STRIP_CELLS = 1_000_000


class _Scale(NamedTuple):
    resolution: float
    min_snr: float
    has_sky: bool
    has_background: bool
    has_filaments: bool


def compute_multiscale_bits(
    cells: SampledGrid,
    sharp: Values,
    sampling: Sampling,
    has_sky: bool,
    parameters: StructureParameters,
    mapper: Mapper,
) -> SampledGrid:
    """Add the bits of the cells' own scale to ``sharp``, and return the diffuse map of the wider scales.

    ``cells`` holds what the beam's scale left. The diffuse map lies on a grid twice as coarse.
    """
    width, side = math.hypot(sampling.beam_pix, FWHM_PER_SIGMA * sampling.cell_sigma_pix), min(sampling.shape)
    total = cells.with_values(sharp)
    for index in count():
        if index > 2 and (side < 4 * width or 2 * width > _MAX_SCALE_BEAMS * sampling.beam_pix):
            break
        if index:
            cells, width = cells.downsample(math.sqrt(3) * width / FWHM_PER_SIGMA, 2), 2 * width
        found = cells.with_values(np.zeros(cells.values.shape, np.float32) if index else sharp)
        scale = _Scale(
            width / cells.step,
            parameters.smoothed_snr if index < 2 else parameters.diffuse_snr,
            has_sky,
            # In an image no wider than the window, the background would be the source itself.
            has_background=max(sampling.shape) > 3 * parameters.background_window * width,
            has_filaments=has_sky and index == 0 and side > _MIN_FILAMENT_SIDE * width,
        )
        cells = _add_scale_bits(cells, scale, found.values, parameters, mapper)
        if index <= 1:
            total = found
        elif found.values.any():
            total.values[...] += found.upsample(total) * (total.step / cells.step) ** 2
    return total


def _add_scale_bits(
    cells: SampledGrid, scale: _Scale, total: Values, parameters: StructureParameters, mapper: Mapper
) -> SampledGrid:
    """Add one scale's bits to ``total``, and return what remains of ``cells``."""
    height, width = cells.values.shape
    overlap = math.ceil(get_context_radius(parameters) * scale.resolution)
    strip_count = math.ceil(height / max(_STRIP_CELLS // width, 6 * overlap))
    remainder = np.empty((height, width), np.float32)
    strips = [slice(height * k // strip_count, height * (k + 1) // strip_count) for k in range(strip_count)]
    task = partial(_add_strip_bits, cells, scale, overlap, total, remainder, parameters)
    for _ in (map if strip_count == 1 else mapper)(task, strips):
        pass
    return cells.with_values(remainder)


def _add_strip_bits(
    cells: SampledGrid,
    scale: _Scale,
    overlap: int,
    total: Values,
    remainder: Values,
    parameters: StructureParameters,
    rows: slice,
) -> None:
    start = max(rows.start - overlap, 0)
    values = cells.values[start : rows.stop + overlap].astype(np.float32)
    zeros, grid = np.zeros(values.shape, np.float32), (cells.cy - start, cells.cx, scale.resolution)
    if scale.has_sky:
        background, valid = estimate_background(values, *grid, parameters.noise_decay, parameters)
        if not scale.has_background:
            background = np.minimum(background, 0)
        noise = estimate_noise(
            values, background, valid, *grid, parameters.noise_decay, _MIN_NOISE_DECAY, parameters
        )
    else:
        background, noise = zeros, zeros + parameters.noise_decay
    bits = compute_code_length(values, background, noise, zeros.copy(), scale.min_snr, scale.resolution)
    if scale.has_filaments:
        excess = filaments.subtract_background(values, background / noise)
        snr = filaments.compute_filament_snr(excess, values, *grid, parameters)
        bits += _FILAMENT_WEIGHT * compute_code_length(
            snr, zeros, zeros + 1, zeros.copy(), parameters.beam_scale_snr, scale.resolution
        )
    core = slice(rows.start - start, rows.stop - start)
    total[rows] += bits[core]
    remainder[rows] = values[core]
