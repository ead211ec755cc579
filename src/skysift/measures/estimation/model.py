"""The image model: what holds for a whole image, estimated once from samples of it."""

import math
from dataclasses import dataclass

import numpy as np

from skysift.measures.base import Pixels, Reader
from skysift.measures.estimation.beam import validate_or_estimate_beam
from skysift.measures.estimation.covariance import compute_mean_fwhm
from skysift.measures.estimation.levels import Levels, estimate_levels
from skysift.measures.estimation.local_beam import BeamField
from skysift.measures.parameters import StructureParameters

#: A large image is sampled in 3 × 3 squares of this side.
_SAMPLE_PIX = 256


@dataclass(frozen=True)
class ImageModel:
    """An image's beam and levels.

    Attributes
    ----------
    is_beam_measured
        True if the beam came from the pixels, because none was stated or the stated one was contradicted.
    pixel_arcsec
        The pixel's side on the sky. NaN if it is unknown.
    """

    shape: tuple[int, int]
    beam: BeamField
    levels: Levels
    is_beam_measured: bool = False
    pixel_arcsec: float = math.nan


def estimate_image_model(
    read: Reader,
    shape: tuple[int, int],
    beam: BeamField | None,
    is_beam_trusted: bool,
    pixel_arcsec: float,
    parameters: StructureParameters,
) -> ImageModel:
    """Estimate the levels, and check or measure the beam.

    Raises `MeasurementError` if there are too few pixels.
    """
    samples = np.array(_read_samples(read, shape))
    stated = beam.central if beam else None
    levels = estimate_levels(
        samples, None if stated is None else float(compute_mean_fwhm(stated)), parameters
    )
    if not (beam and is_beam_trusted):
        measured = validate_or_estimate_beam(levels.normalise(samples), stated, levels.has_sky, parameters)
        if beam is None or measured is not stated:
            return ImageModel(shape, BeamField(measured[None, None], shape), levels, True, pixel_arcsec)
    return ImageModel(shape, beam, levels, False, pixel_arcsec)


def _read_samples(read: Reader, shape: tuple[int, int]) -> list[Pixels]:
    """Read squares placed evenly about the centre; more of them where those are nearly all blank or flat."""
    count = 3
    while True:
        rows, columns = (_get_sample_slices(side, count) for side in shape)
        samples = (read(down, across) for down in rows for across in columns)
        if len(rows) == len(columns) == 1:
            return list(samples)
        usable = [sample for sample in samples if np.fmin.reduce(sample, None) < np.fmax.reduce(sample, None)]
        if len(usable) >= 3 or count * _SAMPLE_PIX >= max(shape):
            return usable[:: len(usable) // 16 + 1] or [read(rows[0], columns[0])]
        count *= 3


def _get_sample_slices(side: int, count: int) -> list[slice]:
    if side <= 3 * _SAMPLE_PIX:
        return [slice(0, side)]
    count = min(count, math.ceil(side / _SAMPLE_PIX) | 1)
    width = min(_SAMPLE_PIX + side % 2, side)
    middle, gap = (side - width) // 2, math.ceil(side / count)
    starts = (min(max(middle + gap * k, 0), side - width) for k in range(-(count // 2), count // 2 + 1))
    return [slice(start, start + width) for start in starts]
