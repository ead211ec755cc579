"""An opened image, read a region at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from skysift.coordinates.beam import Beam
from skysift.coordinates.wcs import CelestialWcs
from skysift.io.errors import FileChangedError, prefix_errors_with_path
from skysift.io.images import fill_values, fingerprint
from skysift.io.images.beam_keywords import NO_BEAM
from skysift.io.images.observation import Observation
from skysift.io.images.stores import Pixels, PlaneStore, Store

#: The size, modification time and status change time of each of an image's files.
type FileVersion = tuple[tuple[int, int, int], ...]

_ROW_BLOCK_PIXELS = 2**20


@dataclass(eq=False)
class Image:
    """One 2-D image. It keeps no file open, and if it has a path it pickles without its pixels.

    Attributes
    ----------
    file
        The absolute path, or a label for an image in memory.
    path
        The absolute path, if there is one.
    unit
        The unit of the pixel values, as the header spells it.
    origin
        The side of a display on which row 0 is drawn: "lower", or "upper" for PNG and JPEG.
    sky
        The celestial coordinates, if there are any.
    beam, beam_source
        The header's beam and its source, or None and the reason. Without a ``sky`` there is no beam.
    observation
        The frequency, and the cards that a cutout inherits.
    notes
        Messages for the user on how the file was interpreted.
    header_checksum
        The CRC-32 of the FITS headers, or 0 for another format.
    """

    store: Store = field(repr=False)
    file: str = ""
    path: Path | None = None
    unit: str = ""
    origin: str = "lower"
    sky: CelestialWcs | None = None
    beam: Beam | None = None
    beam_source: str = NO_BEAM
    observation: Observation = field(default_factory=Observation)
    notes: tuple[str, ...] = ()
    header_checksum: int = field(default=0, repr=False)
    _fill_values: fill_values.FillValues | None = field(default=None, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.store.shape

    @property
    def frequency_hz(self) -> float | None:
        """The frequency of this plane, or None if the header declares none."""
        return self.observation.frequency_hz

    @property
    def file_version(self) -> FileVersion:
        """The state of the files when they were opened, for `check_unchanged`. A copy has another."""
        return tuple((file.size, file.modified_ns, file.changed_ns) for file in self.store.files)

    def check_unchanged(self, expected_version: FileVersion | None = None) -> None:
        """Raise `FileChangedError` if a file changed since it was opened. `read` checks this too.

        Parameters
        ----------
        expected_version
            The `file_version` of an earlier opening of the same path, which must also be current.
        """
        with prefix_errors_with_path(self.file):
            if expected_version not in (None, self.file_version):
                raise FileChangedError
            for file in self.store.files:
                file.check_unchanged()

    def compute_fingerprint(self) -> str:
        """Compute a digest of the header and of sampled pixels, which moving or copying a file preserves.

        An image in memory has none, and returns "".
        """
        if not self.store.files:
            return ""
        with prefix_errors_with_path(self.file):
            return fingerprint.compute_fingerprint(self.store.files, self.header_checksum)

    def read(self, rows: slice = slice(None), columns: slice = slice(None)) -> Pixels:
        """Return a region as a new C-ordered array. This method is thread-safe.

        The type is uint8 for 8-bit data, float64 for float64 data and otherwise float32. Blanks of
        every kind are NaN, and a pixel has the same value in every region that contains it.
        """
        region = range(*rows.indices(self.shape[0])), range(*columns.indices(self.shape[1]))
        if region[0].step != 1 or region[1].step != 1:
            raise ValueError(f"rows and columns must have a step of 1, not {rows.step} and {columns.step}")
        if not (region[0] and region[1]):
            return np.empty((len(region[0]), len(region[1])), self.read(slice(1), slice(1)).dtype)
        with prefix_errors_with_path(self.file):
            pixels, inner = self._read_with_margin(region, fill_values.SHORT_RUN)
            if pixels.dtype == np.uint8:
                return np.ascontiguousarray(pixels[inner])
            if fill_values.may_have_runs(pixels) and (fill := self._get_fill_values()).values.size:
                if fill.run_length != fill_values.SHORT_RUN:
                    pixels, inner = self._read_with_margin(region, fill.run_length)
                pixels[fill.compute_mask(pixels)] = np.nan
        pixels = np.ascontiguousarray(pixels[inner])
        if (is_infinite := np.isinf(pixels)).any():
            pixels[is_infinite] = np.nan
        return pixels

    def read_padded(self, rows: slice, columns: slice) -> Pixels:
        """Like `read`, but as floats, and the region may extend outside the image, where it is NaN."""
        top, left = max(rows.start, 0), max(columns.start, 0)
        inside = self.read(slice(top, max(rows.stop, 0)), slice(left, max(columns.stop, 0)))
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        padded = np.full(shape, np.nan, np.result_type(inside, np.float32))
        if inside.size:
            padded[top - rows.start :, left - columns.start :][: inside.shape[0], : inside.shape[1]] = inside
        return padded

    def iter_row_blocks(self) -> Iterator[Pixels]:
        """Read the whole image, a block of rows at a time."""
        step = max(1, _ROW_BLOCK_PIXELS // self.shape[1])
        return (self.read(slice(top, top + step)) for top in range(0, self.shape[0], step))

    def disable_fill_detection(self) -> Self:
        """Return the same image, with constant areas read as data and not as blanks."""
        return replace(self, _fill_values=fill_values.FillValues(np.zeros(0)))

    def _read_with_margin(
        self, region: tuple[range, range], run_length: int
    ) -> tuple[Pixels, tuple[slice, ...]]:
        """Return ``region`` with the margin that fill detection needs, and the region's slices in it."""
        margin, outer, inner = fill_values.get_margin(run_length), [], []
        for requested, length in zip(region, self.shape, strict=True):
            start = max(requested.start - margin, 0)
            outer.append(slice(start, min(requested.stop + margin, length)))
            inner.append(slice(requested.start - start, requested.stop - start))
        return self.store.read(*outer), tuple(inner)

    def _get_fill_values(self) -> fill_values.FillValues:
        if self._fill_values is None:
            if isinstance(self.store, PlaneStore):
                self._fill_values = fill_values.detect_fill_values_cached(self.store)
            else:
                self._fill_values = fill_values.detect_fill_values(self.store)
        return self._fill_values
