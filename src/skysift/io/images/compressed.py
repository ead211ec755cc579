"""Tile-compressed FITS images (fpack), decoded by Astropy a block of tiles at a time."""

import io
import math
import threading
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import Self

import numpy as np
from astropy.io import fits

from skysift.errors import SkysiftError, suppress_warnings
from skysift.io import limits
from skysift.io.cache import BLOCKS
from skysift.io.errors import translate_decode_errors
from skysift.io.files import RandomAccessFile
from skysift.io.hdus import HduInfo
from skysift.io.images.planes import Plane
from skysift.io.images.stores import Pixels, PlaneStore, Scaling

#: Each call to Astropy costs as much as decoding 100,000 pixels, so tiles are decoded in blocks at
#: least this large. Wide blocks with few rows minimise the cost of sampling single rows.
_BLOCK_WIDTH, _BLOCK_PIXELS = 1024, 2**18
#: A gzipped tile of this size decompresses to at most 64 MiB.
_UNCHECKED_TILE_BYTES = 2**16
_DITHER_LOCK = threading.Lock()


@dataclass(frozen=True)
class TiledStore(PlaneStore):
    """The compressed image in HDU number ``hdu_index``. ``tile_lengths`` is in FITS order."""

    hdu_index: int
    scaling: Scaling
    tile_lengths: tuple[int, ...]
    heap_offset: int

    @classmethod
    def from_hdu(cls, file: RandomAccessFile, hdu: HduInfo, plane: Plane) -> Self:
        """Reject a table with too few rows for its image, or with tiles too large to decode."""
        header = hdu.cards
        header.get_dtype("ZBITPIX")
        tile_lengths = tuple(
            min(max(header.require_count(f"ZTILE{axis + 1}", 1 if axis else length), 1), length)
            for axis, length in enumerate(plane.lengths)
        )
        limits.check_limit(
            math.prod(tile_lengths), limits.PIXELS_AT_ONCE, "pixels in one tile", "funpack the file"
        )
        row_bytes, row_count = header.require_count("NAXIS1"), header.require_count("NAXIS2")
        if (tile_count := math.prod(_count_tiles(plane.lengths, tile_lengths))) > row_count or row_bytes < 8:
            raise SkysiftError(
                f"truncated: the header promises {tile_count:,} tiles, but there are {row_count:,}"
            )
        heap_offset = hdu.offset + header.require_count("THEAP", row_bytes * row_count)
        return cls((file,), plane, hdu.index, Scaling.from_header(header), tile_lengths, heap_offset)

    @property
    def block_shape(self) -> tuple[int, int]:
        """The rows and columns decoded at once: a whole number of tiles."""
        width, height = (self.tile_lengths[axis] for axis in self.plane.axes)
        width *= math.ceil(_BLOCK_WIDTH / width)
        return height * math.ceil(_BLOCK_PIXELS / (width * height)), width

    def read(self, rows: slice, columns: slice) -> Pixels:
        pixels = None
        height, width = self.block_shape
        tops = range(rows.start - rows.start % height, rows.stop, height)
        lefts = range(columns.start - columns.start % width, columns.stop, width)
        with ExitStack() as stack:
            get_hdu = cache(partial(self._open_hdu, stack))  # The file is opened only on a cache miss.
            for top, left in product(tops, lefts):
                block = BLOCKS.get((self, top, left), partial(self._decode_block, get_hdu, top, left))
                if pixels is None:
                    pixels = np.empty((rows.stop - rows.start, columns.stop - columns.start), block.dtype)
                y, x = max(top, rows.start), max(left, columns.start)
                part = block[y - top : rows.stop - top, x - left : columns.stop - left]
                pixels[y - rows.start :, x - columns.start :][: part.shape[0], : part.shape[1]] = part
        assert pixels is not None
        return pixels

    def _open_hdu(self, stack: ExitStack) -> fits.CompImageHDU:
        with _DITHER_LOCK:
            _initialise_dither_table()
        stream = stack.enter_context(self.files[0].open_stream())
        with suppress_warnings():
            hdus = stack.enter_context(fits.open(stream, memmap=False, do_not_scale_image_data=True))
            return hdus[self.hdu_index]

    def _decode_block(self, get_hdu: Callable[[], fits.CompImageHDU], top: int, left: int) -> Pixels:
        rows = slice(top, min(top + self.block_shape[0], self.shape[0]))
        columns = slice(left, min(left + self.block_shape[1], self.shape[1]))
        index = self.plane.get_array_index(rows, columns)
        with translate_decode_errors("compressed image"), np.errstate(all="ignore"):
            self._check_gzipped_tiles(get_hdu(), index)
            stored = get_hdu().section[index]
        self.files[0].check_unchanged()  # A block of another version must not enter the cache.
        return self.scaling.apply(stored)

    def _check_gzipped_tiles(self, hdu: fits.CompImageHDU, index: tuple[int | slice, ...]) -> None:
        """Reject tiles in ``index`` that are too large for their pixels. Astropy inflates without a limit."""
        tile_index = tuple(
            slice(part.start // side, -(-part.stop // side)) if isinstance(part, slice) else part // side
            for part, side in zip(index, self.tile_lengths[::-1], strict=True)
        )
        counts = _count_tiles(self.plane.lengths, self.tile_lengths)[::-1]
        table = np.asarray(hdu.compressed_data)[: math.prod(counts)].reshape(counts)[tile_index].ravel()
        max_bytes = 8 * math.prod(self.tile_lengths)
        for column in table.dtype.names or ():
            if not (hdu.compression_type if column == "COMPRESSED_DATA" else column).startswith("GZIP"):
                continue
            for length, offset in table[column][table[column][:, 0] > _UNCHECKED_TILE_BYTES].tolist():
                state = zlib.decompressobj(wbits=31)
                if length <= 2 * max_bytes:
                    state.decompress(self.files[0].read(self.heap_offset + offset, length), max_bytes + 1)
                if not state.eof or state.unused_data.strip(b"\0"):
                    raise SkysiftError(
                        "a compressed tile is damaged: it unpacks to more than its pixels could fill"
                    )


@cache
def _initialise_dither_table() -> None:
    """Decode one dithered tile, so that Astropy fills its table of dither offsets in a single thread.

    It does so on first use, without the GIL or a lock. A concurrent decoder would get wrong pixel values.
    """
    pixels = np.random.default_rng(0).normal(size=(1, 32)).astype(np.float32)
    buffer = io.BytesIO()
    fits.CompImageHDU(pixels, quantize_method=1, dither_seed=1).writeto(buffer)
    fits.getdata(io.BytesIO(buffer.getvalue()))


def _count_tiles(lengths: tuple[int, ...], tile_lengths: tuple[int, ...]) -> list[int]:
    return [-(-length // side) for length, side in zip(lengths, tile_lengths, strict=True)]
