"""Everything that a search keeps of one object's pixels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.measures.jit import compile_kernel
from skysift.measures.resampling import FWHM_PER_SIGMA, Floats, Mask, Records, Values
from skysift.measures.structure.objects.records import ObjectImage
from skysift.photometry.aperture import ApertureSums, Covariance, sum_aperture
from skysift.photometry.components import find_components
from skysift.photometry.flux import measure_flux
from skysift.photometry.outline import encode_outline
from skysift.photometry.shape import compute_shape
from skysift.photometry.size import measure_widths
from skysift.photometry.unrelated_points import separate_unrelated_points

#: An object's measurements, in the whole image's pixels and in its unit. A field with the name of a column of
#: the candidate table is copied to that column. ``pixel_sum`` is the flux in the image's unit times pixels.
MEASUREMENT = np.dtype(
    [(name, "f8") for name in ("pixel_sum", "pixel_sum_error", "peak", "rms", "snr")]
    + [(name, "i4") for name in ("component_count", "x_min", "x_max", "y_min", "y_max")]
)


class ObjectMeasurement(NamedTuple):
    """One object's measurements, before they are converted to the sky.

    Attributes
    ----------
    values
        The fields of a `MEASUREMENT` record, in order.
    runs
        The outline, as `PIXEL_RUN` records.
    widths_pix
        The outline's width in each of `DIRECTION_COUNT` directions, corrected for the beam.
    components
        `PIXEL_COMPONENT` records.
    shape
        An array of one `SHAPE` record.
    """

    values: tuple[float, ...]
    runs: Records
    widths_pix: Floats
    components: Records
    shape: Records

    @property
    def radius_pix(self) -> float:
        """Half the longer side of the outline's bounding box."""
        *_, x_min, x_max, y_min, y_max = self.values
        return (max(x_max - x_min, y_max - y_min) + 1) / 2


def measure_object(image: ObjectImage) -> ObjectMeasurement:
    """Measure an object. This is a pure function, and the search calls it from several threads."""
    mask, noise, step, unit = image.mask, image.noise, image.step, image.model.levels.noise
    xx, xy, yy = image.beam.tolist()
    blur = (step * step - 1) / 12  # Binning widens the beam.
    beam = (xx + blur) / step**2, xy / step**2, (yy + blur) / step**2
    beam_pix = FWHM_PER_SIGMA * (beam[0] * beam[2] - beam[1] ** 2) ** 0.25
    image = separate_unrelated_points(image, beam_pix)
    grid = image.x0, image.y0, step
    aperture, (components, member_count, peak), widths, runs, bounds, shape = _measure_samples(
        image.values,
        mask,
        image.territory,
        noise,
        beam,
        beam_pix,
        image.other_points,
        grid,
        unit,
        image.island_count,
    )
    flux, rms = measure_flux(image, aperture), noise * unit
    total, error = flux.total * unit * step**2, flux.error * unit * step**2
    components["pixel_sum"][:member_count] *= total
    values = total, error, peak, rms, peak / rms, member_count, *bounds
    return ObjectMeasurement(values, runs, widths * (0 if flux.is_unresolved else step), components, shape)


@compile_kernel
def _measure_samples(
    values: Values,
    mask: Mask,
    territory: NDArray[np.uint8],
    noise: float,
    beam: Covariance,
    beam_fwhm: float,
    other_points: Records,
    grid: tuple[float, float, int],
    unit: float,
    island_count: int,
) -> tuple[ApertureSums, tuple[Records, int, float], Floats, Records, tuple[int, int, int, int], Records]:
    """Run every step in one call, so that threads do not wait for the GIL between them."""
    runs = encode_outline(mask, grid[0], grid[1], grid[2])
    x_min, x_max = runs[0].x_min, runs[0].x_max
    for index in range(len(runs)):
        x_min, x_max = min(x_min, runs[index].x_min), max(x_max, runs[index].x_max)
    return (
        sum_aperture(values, mask, territory, noise, beam),
        find_components(values, mask, noise, other_points, grid, unit),
        measure_widths(values, mask, noise, beam),
        runs,
        (x_min, x_max, runs[0].y, runs[len(runs) - 1].y),
        compute_shape(values, mask, noise, beam_fwhm, island_count),
    )
