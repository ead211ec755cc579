"""Add simulated sources to a mosaic as it is read. The file is neither changed nor held in memory."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np
from astropy.stats import mad_std
from astropy.table import Table
from numpy.typing import NDArray
from scipy.spatial import KDTree

from skysift.coordinates.beam import PixelBeam
from skysift.io.images.reader import Image
from skysift.measures.base import Pixels
from skysift.measures.resampling import Records
from skysift.photometry.units import FluxScale, compute_flux_factors
from skysift.search.search_area import SearchArea
from skysift.search.tiling import TileSlices
from skysift.simulate.morphologies import add_stamp, render_source
from skysift.simulate.positions import sample_disjoint_positions

# The margin between an injected source and the edge, or any candidate that the run selected.
_CLEARANCE_BEAMS = 6.0
# Injected sources are far denser than real ones, so their separation is at least this many times the sum
# of their radii. Otherwise a search would merge some, and the completeness would be underestimated.
_SPACING = 2.0
# The fraction of a mosaic that sources and their margins may cover. More would raise the measured noise.
_MAX_AREA_FRACTION = 0.09
# Bounds the memory of one batch's stamps to about 100 MB.
_MAX_STAMP_PIXELS = 25_000_000
_MAX_BLANK_FRACTION = 0.05
_NOISE_BOX_BEAMS = 30.0
# The columns that injection adds to the table of sources.
_INJECTION_DTYPE = np.dtype([(name, float) for name in ("x", "y", "size", "noise", "peak_snr", "flux")])


class InjectedSource(NamedTuple):
    """A stamp, in the image's unit, centred on an integer pixel."""

    x: int
    y: int
    stamp: NDArray[np.float32]


class OccupiedSky:
    """The pixels of some outlines, sampled at most ``spacing_pix`` apart along each run."""

    def __init__(self, runs: Records, spacing_pix: float) -> None:
        lengths = runs["x_max"] - runs["x_min"]
        counts = np.ceil(lengths / spacing_pix).astype(int) + 1
        steps = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        x = runs["x_min"].repeat(counts) + np.minimum(steps * spacing_pix, lengths.repeat(counts))
        self._tree = KDTree(np.column_stack([x, runs["y"].repeat(counts)]))

    def overlaps_disc(self, x: float, y: float, radius_pix: float) -> bool:
        """Return whether an outline comes within ``radius_pix`` of a position."""
        return bool(self._tree.query((x, y), distance_upper_bound=radius_pix)[0] < radius_pix)


@dataclass(eq=False)
class InjectedImage(Image):
    """An image with sources added. Blanks are detected first, so they stay blank."""

    sources: list[InjectedSource] = field(default_factory=list, repr=False)

    @classmethod
    def from_image(cls, image: Image, sources: list[InjectedSource]) -> InjectedImage:
        """Return ``image`` with ``sources`` added."""
        return cls(**{item.name: getattr(image, item.name) for item in fields(image)}, sources=sources)

    def read(self, rows: slice = slice(None), columns: slice = slice(None)) -> Pixels:
        pixels = super().read(rows, columns)
        top, left = rows.indices(self.shape[0])[0], columns.indices(self.shape[1])[0]
        for x, y, stamp in self.sources:
            add_stamp(pixels, stamp, x - left, y - top)
        return pixels


@dataclass(frozen=True)
class InjectionField:
    """A mosaic to inject sources into, outside the ``occupied`` outlines of its selected candidates."""

    image: Image
    beam: PixelBeam
    occupied: OccupiedSky
    flux_scale: FluxScale
    area: SearchArea | None = None

    @cached_property
    def bounds(self) -> TileSlices:
        """The rectangle that holds all of the image that was searched."""
        if self.area is None:
            return slice(0, self.image.shape[0]), slice(0, self.image.shape[1])
        return self.area.find_blocks(self.image).get_bounds(self.image.shape)

    @property
    def _extent(self) -> NDArray[np.float64]:
        return np.array([part.stop - part.start for part in reversed(self.bounds)], float)

    @property
    def beam_pix(self) -> float:
        """One beam, in pixels."""
        return self.beam.mean_fwhm_pix

    def get_batch_size(self, sizes_beams: NDArray[np.float64]) -> int:
        """Return how many of these sources, from the first, may be injected at once."""
        area_fraction = np.cumsum(np.pi * self._get_exclusion_radii(sizes_beams) ** 2) / self._extent.prod()
        # A stamp is about three times as wide as its source.
        stamp_pixels = np.cumsum(((3 * sizes_beams + 5) * self.beam_pix) ** 2)
        return max(
            1, int(((area_fraction <= _MAX_AREA_FRACTION) & (stamp_pixels <= _MAX_STAMP_PIXELS)).sum())
        )

    def inject_sources(
        self, requested: Table, rng: np.random.Generator
    ) -> tuple[Table, list[InjectedSource]]:
        """Position the ``requested`` rows at random. Return those that fit, and their stamps."""
        left, top = self.bounds[1].start, self.bounds[0].start
        radii = self._get_exclusion_radii(np.asarray(requested["size_beams"]))
        positions = np.add(
            (left, top),
            sample_disjoint_positions(
                rng,
                self._extent,
                radii,
                lambda x, y, radius: self._is_free(left + x, top + y, radius),
                _SPACING,
            ),
        )
        fits = np.isfinite(positions).all(axis=1)
        injected, sources, records = requested[fits], [], []
        for row, (x, y) in zip(injected, positions[fits] - 0.5, strict=True):
            size = row["size_beams"] * self.beam_pix
            box = self._read_box(x, y, max(size, _NOISE_BOX_BEAMS * self.beam_pix / 2))
            noise = float(mad_std(box, ignore_nan=True))
            offset = x - round(x), y - round(y)
            stamp = render_source(row["kind"], row["size_beams"], self.beam, rng, offset=offset)
            peak_snr = row["surface_brightness"] / compute_half_light_brightness(stamp)
            sources.append(InjectedSource(round(x), round(y), stamp * np.float32(peak_snr * noise)))
            flux = peak_snr * noise * stamp.sum(dtype=float) * self._compute_flux_factor(x, y)
            records.append((x, y, size, noise, peak_snr, flux))
        injected.add_columns(list(Table(np.array(records, _INJECTION_DTYPE)).itercols()))
        return injected, sources

    def _compute_flux_factor(self, x: float, y: float) -> float:
        """Return the janskys in a pixel of value 1 or, if the unit has none, the beams in a pixel."""
        if np.isnan(self.flux_scale.factor):
            return np.log(16) / (np.pi * self.beam_pix**2)
        jacobian = self.image.sky.compute_jacobian(x, y) if self.image.sky else np.eye(2)
        return float(compute_flux_factors([self.flux_scale], [1], jacobian[None])[0])

    def _get_exclusion_radii(self, sizes_beams: NDArray[np.float64]) -> NDArray[np.float64]:
        return (sizes_beams / 2 + _CLEARANCE_BEAMS) * self.beam_pix

    def _is_free(self, x: float, y: float, radius: float) -> bool:
        if self.occupied.overlaps_disc(x, y, radius):
            return False
        # The position that a search measures is off the source's centre, and must be in the area too.
        points = x + 1j * y + (radius - _CLEARANCE_BEAMS * self.beam_pix) / 2 * np.array([0, 1, 1j, -1, -1j])
        if self.area and not self.area.contains_pixels(self.image, points.real, points.imag).all():
            return False
        box = self._read_box(x, y, radius - _CLEARANCE_BEAMS / 2 * self.beam_pix)
        return bool(np.isnan(box).mean() <= _MAX_BLANK_FRACTION)

    def _read_box(self, x: float, y: float, radius: float) -> Pixels:
        """Read a square round a position, decimated to about two pixels per beam."""
        rows, columns = (
            slice(max(round(centre - radius), 0), round(centre + radius) + 1) for centre in (y, x)
        )
        step = max(1, int(self.beam_pix / 2))
        return self.image.read(rows, columns)[::step, ::step]


def compute_half_light_brightness(stamp: NDArray[np.float32]) -> float:
    """Return the mean of the brightest pixels that together hold half of a source's flux.

    Unlike the peak, it describes the source as a whole, whether or not it has a core.

    >>> compute_half_light_brightness(np.array([[0, 3, 3, 2, 1, 1, 1, 1]], np.float32))
    3.0
    """
    cumulative = np.cumsum(np.sort(stamp, axis=None)[::-1], dtype=float)
    last = int(np.searchsorted(cumulative, cumulative[-1] / 2))
    return float(cumulative[last] / (last + 1))
