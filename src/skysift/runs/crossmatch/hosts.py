"""Where in an object its host galaxy is likely to be, and the chance that an unrelated row is as likely.

The density of the host's position is the greatest of several Gaussians: a broad one with the outline's own
elongation, for a host between the lobes, and a narrow one on each component, for a core. A component counts
for more the nearer it is to the centre, since one at an end is a hot spot.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysift.array_types import Floats
from skysift.runs.crossmatch.shapes import Shapes, compute_hull_areas
from skysift.search.records.objects import gather_ranges

#: Only this many of an object's components, the likeliest, can be its core.
MAX_CORE_COUNT = 8


@dataclass(frozen=True)
class HostModel:
    """The parameters, fitted to the even-numbered fields that ``benchmarks/matching.py`` reads."""

    #: The broad Gaussian's width, as a fraction of the outline's.
    outline_scale: float = 0.25
    #: The scatter of a host about a core, in beams.
    core_sigma_beams: float = 0.12
    #: The weight of a bright core at the very centre, relative to the broad Gaussian.
    core_weight: float = 0.3
    #: That weight falls off as a Gaussian with this fraction of the outline's width.
    centrality_scale: float = 0.25


HOST_MODEL = HostModel()


class HostLikelihood(NamedTuple):
    """The logarithm of the density at each position, and the area of the hull where it is at least that."""

    log_density: Floats
    area: Floats


def compute_host_likelihood(
    shapes: Shapes,
    indices: NDArray[np.intp],
    positions: NDArray[np.complex128],
    model: HostModel = HOST_MODEL,
) -> HostLikelihood:
    """Evaluate each position for the shape at its index."""
    records, peaks = shapes
    core_variance = (model.core_sigma_beams * records["beam"]) ** 2

    def evaluate_gaussian(scale: float, rows: NDArray[np.intp], points: NDArray) -> tuple[Floats, Floats]:
        """Return the exponent at ``points``, and the effective area, of each shape's broad Gaussian."""
        xx, yy = (scale**2 * records[name] + core_variance for name in ("xx", "yy"))
        xy, offsets = scale**2 * records["xy"], points - records["centre"][rows]
        determinant, dx, dy = xx * yy - xy**2, offsets.real, offsets.imag
        squared = (yy[rows] * dx**2 - 2 * xy[rows] * dx * dy + xx[rows] * dy**2) / determinant[rows]
        return -squared / 2, 2 * np.pi * np.sqrt(determinant[rows])

    exponent, broad_area = evaluate_gaussian(model.outline_scale, indices, positions)
    log_density = exponent - np.log(broad_area)

    core_area = 2 * np.pi * core_variance[peaks["index"]]
    centrality, _ = evaluate_gaussian(model.centrality_scale, peaks["index"], peaks["position"])
    log_peak = centrality + np.log(model.core_weight * peaks["relative_peak"] / core_area)
    starts, stops = np.searchsorted(peaks["index"], [indices, indices + 1])
    cores, owners = gather_ranges(starts, np.minimum(stops, starts + MAX_CORE_COUNT))
    cores = np.lexsort((-log_peak, peaks["index"]))[cores]
    squared = np.abs(positions[owners] - peaks["position"][cores]) ** 2
    np.maximum.at(log_density, owners, log_peak[cores] - np.pi * squared / core_area[cores])

    # A Gaussian exceeds a level over its effective area times the logarithm of its peak over that level.
    # The sum counts any overlap twice, so the area is an upper bound.
    area = broad_area * np.maximum(-np.log(broad_area) - log_density, 0)
    area += np.bincount(
        owners, core_area[cores] * np.maximum(log_peak[cores] - log_density[owners], 0), len(area)
    )
    return HostLikelihood(log_density, np.minimum(area, compute_hull_areas(records["hull"])[indices]))
