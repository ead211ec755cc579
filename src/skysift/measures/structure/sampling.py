"""The grids on which an image is worked: thinned samples, and cells about one beam wide."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from skysift.measures.estimation.background import get_context_radius
from skysift.measures.estimation.model import ImageModel
from skysift.measures.parameters import StructureParameters
from skysift.measures.resampling import FWHM_PER_SIGMA, Floats, SampledGrid

#: Images are thinned to no fewer samples per beam than this, after smoothing by this many samples.
_SAMPLES_PER_BEAM, THINNING_SIGMA = 3.0, 0.45
#: Below this FWHM in samples, a fit cannot tell a point's width from its position within a sample.
_MIN_FWHM = 1.5
#: The smoothing that precedes sampling on cells, as a standard deviation in beams.
_CELL_SIGMA = 0.4
#: Beams beyond which one point does not affect another.
_POINT_RADIUS = 6.2
_MAX_SINGLE_PRECISION_CELLS = 8_000_000
#: The beam assumed for sky densities when the pixel scale is unknown.
_DEFAULT_BEAM_ARCSEC = 6.0


@dataclass(frozen=True)
class Sampling:
    """Every ``stride``-th pixel is a sample, and cells are ``cell_pix`` pixels wide.

    ``major_pix`` and ``minor_pix`` are the axes of the central beam after thinning.
    """

    shape: tuple[int, int]
    stride: int
    cell_pix: int
    major_pix: float
    minor_pix: float
    beam_arcsec: float

    @classmethod
    def from_model(cls, model: ImageModel) -> Sampling:
        major, minor, _ = model.beam.central_beam
        beam_arcsec = math.sqrt(major * minor) * model.pixel_arcsec
        return cls._from_beam(
            model.shape, major, minor, beam_arcsec if beam_arcsec > 0 else _DEFAULT_BEAM_ARCSEC
        )

    @classmethod
    @lru_cache(maxsize=256)  # The cutouts of a survey share their sampling.
    def _from_beam(cls, shape: tuple[int, int], major: float, minor: float, beam_arcsec: float) -> Sampling:
        stride = max(1, int(minor / _SAMPLES_PER_BEAM + 1e-6))
        blur = THINNING_SIGMA * FWHM_PER_SIGMA * stride if stride > 1 else 0.0
        major, minor = (round(max(math.hypot(axis, blur), _MIN_FWHM * stride), 6) for axis in (major, minor))
        cell_pix = stride * max(2, round(math.sqrt(major * minor) / stride))
        return cls(shape, stride, cell_pix, major, minor, beam_arcsec)

    @cached_property
    def beam_pix(self) -> float:
        """The beam's mean FWHM."""
        return math.sqrt(self.major_pix * self.minor_pix)

    @cached_property
    def cell_sigma_pix(self) -> float:
        return _CELL_SIGMA * max(self.beam_pix, 0.8 * self.cell_pix)

    @cached_property
    def blur_variance(self) -> float:
        """What thinning adds to a shape's variance along each axis, in square pixels."""
        return (THINNING_SIGMA * self.stride) ** 2 if self.stride > 1 else 0.0

    def get_margin_pix(self, parameters: StructureParameters) -> int:
        """Return the context that a tile needs on each side of its core."""
        radius = get_context_radius(parameters) * self.beam_pix + _POINT_RADIUS * self.major_pix
        return math.ceil(radius + 4 * self.cell_pix)

    def to_samples(self, covariances: Floats) -> Floats:
        """Convert beams from pixels to thinned samples."""
        xx, xy, yy = covariances.T
        minor_variance = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
        padding = np.maximum(
            (_MIN_FWHM * self.stride / FWHM_PER_SIGMA) ** 2 - minor_variance, self.blur_variance
        )
        return (covariances + padding[:, None] * (1.0, 0.0, 1.0)) / self.stride**2

    @cached_property
    def cell_dtype(self) -> type[np.floating]:
        """Half precision halves a large mosaic's memory, and converting to it would slow a small one."""
        return (
            np.float16
            if math.prod(self.shape) > _MAX_SINGLE_PRECISION_CELLS * self.cell_pix**2
            else np.float32
        )

    def make_cell_grid(self, dtype: type[np.generic]) -> SampledGrid:
        """Return zeros on the whole image's cells."""
        cy, cx = (math.ceil((side - 1) / 2 / self.cell_pix) for side in self.shape)
        return SampledGrid(np.zeros((2 * cy + 1, 2 * cx + 1), dtype), float(cy), float(cx), self.cell_pix)

    @cached_property
    def cell_origin(self) -> tuple[float, float]:
        """The pixel ``(x, y)`` of the first cell."""
        y0, x0 = (
            (side - 1) / 2 - self.cell_pix * math.ceil((side - 1) / 2 / self.cell_pix) for side in self.shape
        )
        return x0, y0
