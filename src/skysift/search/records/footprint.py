"""What the merge of mosaics needs to know of each: its sky, its band, and where it cuts its objects."""

from dataclasses import dataclass, field
from math import nan, sqrt
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy import ndimage
lazy from scipy.spatial import KDTree

from skysift.array_types import Floats
from skysift.coordinates.wcs import CelestialWcs
from skysift.io.images.reader import Image
from skysift.measures.resampling import Mask
from skysift.photometry.outline import decode_outline
from skysift.search.flags import TRUNCATED
from skysift.search.records.metadata import ImageMetadata
from skysift.search.records.objects import ObjectTables
from skysift.search.records.rows import Rows

#: The effective frequency varies within a survey: FIRST's headers give 1365 to 1435 MHz.
MAX_FREQUENCY_RATIO = 1.06
#: Beams that differ by more than this factor in width resolve different structure.
MAX_BEAM_RATIO = 1.5
#: An outline is continued this far past an edge or into a blank, to meet its rest in another mosaic.
CUT_DEPTH_PIX = 2
#: The number of pixels that stand for an outline, or for its cut.
SAMPLE_COUNT = 64
#: A peak is separate from emission across a cut only if it exceeds the cut by this multiple of the noise.
MIN_PROMINENCE_SNR = 4.0


class Cut(NamedTuple):
    """Where an edge or a blank ends an outline, as rows of ``(x, y)``.

    Attributes
    ----------
    pixels
        `SAMPLE_COUNT` pixels that adjoin the outline and are blank or outside the image.
    saddles
        The outline's pixels beside those, where it is about as bright as the nearest component's peak.
    """

    pixels: NDArray[np.int32]
    saddles: NDArray[np.int32]


@dataclass(frozen=True)
class Footprint:
    """One mosaic's geometry and band. An unknown frequency or beam is NaN.

    Attributes
    ----------
    cuts
        By the index of a row among the mosaic's.
    """

    sky: CelestialWcs | None = None
    shape: tuple[int, int] = (0, 0)
    frequency_hz: float = nan
    beam_arcsec: float = nan
    cuts: dict[int, Cut] = field(default_factory=dict)

    @classmethod
    def from_result(cls, image: Image, record: ImageMetadata, rows: Rows, objects: ObjectTables) -> Self:
        """Describe a finished mosaic. This reads the pixels round the objects that have blanks near them."""
        if image.sky is None:
            return cls()
        cuts, beam = {}, record.beam
        is_cut = (rows["flags"] & TRUNCATED > 0) & (rows["object_id"] > 0) & (rows["catalogue_index"] < 0)
        for index in np.flatnonzero(is_cut).tolist():
            if cut := _find_cut(image, objects, rows[index]):
                cuts[index] = cut
        beam_arcsec = sqrt(beam.major_pix * beam.minor_pix) * image.sky.pixel_arcsec if beam else nan
        return cls(image.sky, image.shape, image.frequency_hz or nan, beam_arcsec, cuts)

    def contains(self, x: Floats, y: Floats) -> Mask:
        """Return whether pixel positions are inside the image."""
        return (x >= -0.5) & (x + 0.5 < self.shape[1]) & (y >= -0.5) & (y + 0.5 < self.shape[0])


def _find_cut(image: Image, objects: ObjectTables, row: np.void) -> Cut | None:
    runs = objects.get_outline(row["object_id"])
    left, top = int(runs["x_min"].min()) - CUT_DEPTH_PIX, int(runs["y"][0]) - CUT_DEPTH_PIX
    right, bottom = int(runs["x_max"].max()) + CUT_DEPTH_PIX + 1, int(runs["y"][-1]) + CUT_DEPTH_PIX + 1
    values = image.read_padded(slice(top, bottom), slice(left, right))
    is_missing, mask = np.isnan(values), decode_outline(runs, left, top, values.shape)

    def list_pixels(selected: Mask) -> NDArray[np.int32]:
        return np.add(np.argwhere(selected)[:, ::-1], (left, top), dtype=np.int32)

    pixels = list_pixels(is_missing & ndimage.maximum_filter(mask, 2 * CUT_DEPTH_PIX + 1))
    if not len(pixels):
        return None
    is_border = mask & ~is_missing & ndimage.maximum_filter(is_missing, 3)
    saddles, members = list_pixels(is_border), objects.get_members(row["object_id"])
    if len(saddles):
        _, nearest = KDTree(np.column_stack([members["x"], members["y"]])).query(saddles)
        background = np.nanmax(values[mask]) - row["peak"]
        prominence = members["peak"][nearest] + background - values[is_border]
        saddles = saddles[prominence < MIN_PROMINENCE_SNR * row["rms"]]
    return Cut(pixels[np.arange(SAMPLE_COUNT) * len(pixels) // SAMPLE_COUNT], saddles)


def are_same_band(footprints: list[Footprint], first: NDArray[np.intp], second: NDArray[np.intp]) -> Mask:
    """Return whether each pair of images has one frequency and similar beams. An unknown value agrees."""
    values = np.log([(footprint.frequency_hz, footprint.beam_arcsec) for footprint in footprints])
    return ~(np.abs(values[first] - values[second]) > np.log([MAX_FREQUENCY_RATIO, MAX_BEAM_RATIO])).any(
        axis=1
    )


def describe_band_difference(footprint: Footprint, other: Footprint) -> str:
    """Return the reason that two images fail `are_same_band`."""
    if abs(np.log(footprint.frequency_hz / other.frequency_hz)) > np.log(MAX_FREQUENCY_RATIO):
        return (
            f"their frequencies are {footprint.frequency_hz / 1e6:.4g} and {other.frequency_hz / 1e6:.4g} MHz"
        )
    return f"their beams are {footprint.beam_arcsec:.3g}″ and {other.beam_arcsec:.3g}″ wide"
