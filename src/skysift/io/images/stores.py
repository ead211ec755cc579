"""Sources of an image's pixels, and the conversion of stored values to physical ones."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from skysift.coordinates.fits_header import LazyHeader
from skysift.errors import SkysiftError
from skysift.io.files import RandomAccessFile
from skysift.io.images.planes import Plane

type Pixels = NDArray[Any]

#: A region is read in parts of about this size, which bounds the temporary memory.
_READ_BYTES = 2**19
#: Copying this many unused bytes between two rows takes about as long as a separate read of each row.
_MAX_GAP_BYTES = 2**14


class Store(Protocol):
    """A 2-D image. Those in files are hashable values that pickle to a few hundred bytes."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        ...

    @property
    def files(self) -> tuple[RandomAccessFile, ...]:
        """The files that contain the image; empty for an image in memory."""
        ...

    def read(self, rows: slice, columns: slice) -> Pixels:
        """Return a new native array of physical values. The slices are bounded and not empty."""
        ...


class Scaling(NamedTuple):
    """FITS's BSCALE, BZERO and BLANK."""

    scale: float = 1.0
    zero: float = 0.0
    blank: int | None = None

    @classmethod
    def from_header(cls, header: LazyHeader) -> Self:
        """Read the scaling that ``header`` declares."""
        if (scale := header.require_float("BSCALE", 1)) == 0:
            raise SkysiftError("BSCALE is 0, which gives every pixel the same value")
        return cls(scale, header.require_float("BZERO", 0), header.get_int("BLANK"))

    @property
    def is_identity(self) -> bool:
        """Whether physical values equal stored ones, blanks apart."""
        return self.scale == 1 and self.zero == 0

    def apply(self, stored: Pixels) -> Pixels:
        """Return a new C-ordered array: uint8 and float64 keep their type, and the rest become float32."""
        kind, itemsize = stored.dtype.kind, stored.dtype.itemsize
        has_blanks = self.blank is not None and kind != "f"  # AIPS and Miriad write BLANK for floats too.
        if stored.dtype == np.uint8 and self.is_identity and not has_blanks:
            return np.array(stored, order="C")
        with np.errstate(all="ignore"):
            if self.is_identity:
                physical = stored
            elif (kind, itemsize, self.scale, self.zero) == ("i", 8, 1, 2**63):
                physical = stored.astype(np.uint64) + np.uint64(2**63)  # A float64 sum rounds to 1024.
            else:
                physical = stored.astype(np.float64) * self.scale + self.zero
            pixels = physical.astype(np.float64 if kind == "f" and itemsize >= 8 else np.float32, order="C")
        if has_blanks:
            pixels[stored == self.blank] = np.nan
        return pixels


@dataclass(frozen=True, eq=False)
class ArrayStore:
    """Pixels in memory, which are never modified. ``mask`` is true where they are blank."""

    array: Pixels
    scaling: Scaling
    mask: NDArray[np.bool_] | None = None
    files: tuple[RandomAccessFile, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.array.shape[0], self.array.shape[1]

    def read(self, rows: slice, columns: slice) -> Pixels:
        pixels = self.scaling.apply(self.array[rows, columns])
        return pixels if self.mask is None else np.where(self.mask[rows, columns], np.float32("nan"), pixels)


@dataclass(frozen=True)
class PlaneStore:
    """The base of stores that read one plane of an array in ``files[0]``."""

    files: tuple[RandomAccessFile, ...]
    plane: Plane

    @property
    def shape(self) -> tuple[int, int]:
        return self.plane.shape


@dataclass(frozen=True)
class FitsStore(PlaneStore):
    """A FITS array without tile compression that starts ``offset`` bytes into the file's contents."""

    offset: int
    dtype: str
    scaling: Scaling

    def read(self, rows: slice, columns: slice) -> Pixels:
        itemsize, plane = int(self.dtype[-1]), self.plane
        strides = [itemsize * math.prod(plane.lengths[:axis]) for axis in range(len(plane.lengths))]
        column_stride, row_stride = strides[plane.axes[0]], strides[plane.axes[1]]
        start = self.offset + math.sumprod(plane.position, strides) + columns.start * column_stride
        width = columns.stop - columns.start
        row_bytes = (width - 1) * column_stride + itemsize
        is_contiguous = row_stride - row_bytes <= _MAX_GAP_BYTES
        buffer_stride = row_stride if is_contiguous else row_bytes
        pixels, step = None, max(1, _READ_BYTES // buffer_stride)
        for top in range(rows.start, rows.stop, step):
            offset, height = int(start + top * row_stride), min(step, rows.stop - top)
            length = (height - 1) * buffer_stride + row_bytes
            if is_contiguous:
                buffer = self.files[0].read(offset, length)
            else:
                buffer = self.files[0].read_ranges(
                    range(offset, offset + height * row_stride, row_stride), row_bytes
                )
            if len(buffer) < length:
                raise SkysiftError("truncated: the file ends inside the image")
            stored = np.ndarray((height, width), self.dtype, buffer, strides=(buffer_stride, column_stride))
            # Unscaled floats need only a byte swap, which the copy into ``pixels`` does.
            is_physical = self.scaling.is_identity and stored.dtype.kind == "f"
            part = stored if is_physical else self.scaling.apply(stored)
            if pixels is None:
                pixels = np.empty((rows.stop - rows.start, width), part.dtype.type)
            pixels[top - rows.start :][:height] = part
        assert pixels is not None
        return pixels
