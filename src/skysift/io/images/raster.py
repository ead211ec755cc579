"""PNG and JPEG files, read as grey levels."""

import struct
import zlib
from dataclasses import dataclass, field
from typing import BinaryIO, Self

import numpy as np
lazy from PIL.Image import Image as PillowImage
lazy from PIL.JpegImagePlugin import JpegImageFile
lazy from PIL.PngImagePlugin import PngImageFile

from skysift.errors import SkysiftError
from skysift.io import limits
from skysift.io.errors import translate_decode_errors
from skysift.io.files import RandomAccessFile
from skysift.io.images.stores import Pixels

PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
JPEG_MAGIC = b"\xff\xd8\xff"
#: By colour type: grey, RGB, palette, grey with alpha, RGB with alpha.
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


@dataclass(frozen=True)
class RasterStore:
    """A PNG or JPEG file, decoded whole on opening and again on unpickling."""

    file: RandomAccessFile
    is_png: bool
    _pixels: Pixels = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_pixels", self._decode())

    def __reduce__(self) -> tuple[type[Self], tuple[RandomAccessFile, bool]]:
        return type(self), (self.file, self.is_png)

    @property
    def shape(self) -> tuple[int, int]:
        return self._pixels.shape[0], self._pixels.shape[1]

    @property
    def files(self) -> tuple[RandomAccessFile, ...]:
        return (self.file,)

    def read(self, rows: slice, columns: slice) -> Pixels:
        return self._pixels[rows, columns].copy()

    def _decode(self) -> Pixels:
        # Pillow's own open() would load every plug-in and apply a size limit that only warns.
        with self.file.open_stream() as stream, translate_decode_errors("picture"):
            raster = (PngImageFile if self.is_png else JpegImageFile)(stream)
            pixel_count = raster.width * raster.height
            limits.check_limit(pixel_count, limits.PIXELS_AT_ONCE, "pixels in a picture", "save it as FITS")
            if pixel_count > 8 * limits.DEFLATE_RATIO * self.file.size or (
                self.is_png and _is_png_truncated(stream)
            ):
                raise SkysiftError(
                    f"truncated: the header promises {pixel_count:,} pixels, but there are fewer"
                )
            return _to_greyscale(raster)


def _is_png_truncated(stream: BinaryIO) -> bool:
    """Return whether a PNG's data end before its last row. Pillow would make the missing rows black."""
    stream.seek(len(PNG_MAGIC) + 8)
    width, height, depth, colour_type = struct.unpack(">IIBB7x", stream.read(17))
    remaining_bytes = height * (1 + (width * depth * _PNG_CHANNELS[colour_type] + 7) // 8)
    inflater = zlib.decompressobj()
    while remaining_bytes > 0 and not inflater.eof and len(chunk_header := stream.read(8)) == 8:
        length, chunk_type = struct.unpack(">I4s", chunk_header)
        end = stream.tell() + length
        while (
            chunk_type == b"IDAT"
            and remaining_bytes > 0
            and (data := stream.read(min(end - stream.tell(), 2**14)))
        ):
            remaining_bytes -= len(inflater.decompress(data))
        stream.seek(end + 4)
    return remaining_bytes > 0


def _to_greyscale(raster: PillowImage) -> Pixels:
    """Return luminance as uint8, or as float32 if it has 16 bits or transparent pixels, which are blank."""
    if raster.mode.startswith("I"):
        return np.asarray(raster).astype(np.float32)
    if not raster.has_transparency_data:
        return np.asarray(raster if raster.mode == "L" else raster.convert("L"))
    rgba = raster.convert("RGBA")
    grey, is_transparent = np.asarray(rgba.convert("L")), np.asarray(rgba.getchannel("A")) == 0
    return np.where(is_transparent, np.float32("nan"), grey) if is_transparent.any() else grey
