"""The location of each HDU of a FITS file, checked against the limits before Astropy opens the file."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from skysift.coordinates.fits_header import CARD_LENGTH, LazyHeader
from skysift.errors import SkysiftError
from skysift.io import limits
from skysift.io.files import RandomAccessFile

FITS_MAGIC = b"SIMPLE  ="
_BLOCK_BYTES = 2880
_CARDS_BEFORE_END = re.compile(rb"(?:(?!END {5}).{80})*+(?=END {5})", re.DOTALL)


@dataclass(frozen=True)
class HduInfo:
    """One header and data unit (HDU) of a file, with the offset and the size of its data in bytes."""

    index: int
    cards: LazyHeader
    offset: int = 0
    size: int = 0

    def check_not_truncated(self, file: RandomAccessFile) -> None:
        """Reject a header that declares more data than ``file`` contains."""
        if not file.has_length(self.offset + self.size):
            raise SkysiftError(
                f"truncated: the header promises {self.size:,} bytes of data, but the file ends sooner"
            )


def iter_hdus(file: RandomAccessFile, head: bytes) -> Iterator[HduInfo]:
    """Yield the HDUs of a FITS file that starts with ``head``, reading only their headers."""
    offset, remaining_bytes = 0, limits.HEADER_CARDS * CARD_LENGTH
    for index in itertools.count():
        while not (match := _CARDS_BEFORE_END.match(head, 0, remaining_bytes)):
            if len(head) > remaining_bytes:
                raise SkysiftError(f"the headers are over the limit of {limits.HEADER_CARDS:,} cards")
            if not (continuation := file.read(offset + len(head), len(head))):
                raise SkysiftError("truncated: the file ends inside a FITS header")
            head += continuation
        header, header_bytes = (
            LazyHeader(match[0].decode("latin-1")),
            _pad_to_block(match.end() + CARD_LENGTH),
        )
        hdu = HduInfo(index, header, offset + header_bytes, _compute_data_size(header))
        yield hdu
        hdu.check_not_truncated(file)
        offset, remaining_bytes = hdu.offset + _pad_to_block(hdu.size), remaining_bytes - header_bytes
        if not (head := file.read(offset, _BLOCK_BYTES)).startswith(b"XTENSION"):
            return


def _compute_data_size(header: LazyHeader) -> int:
    lengths = header.get_axis_lengths()
    if "GROUPS" in header and lengths[:1] == (0,):
        raise SkysiftError("this is a UVFITS file of visibilities, which must be imaged first")
    # This is the FITS standard's limit. Astropy iterates up to any value of TFIELDS.
    limits.check_limit(header.get_int("TFIELDS") or 0, 999, "columns in a FITS table")
    # A primary header copied from an extension can have a PCOUNT, which does not apply to it.
    heap_size = header.require_count("PCOUNT", 0) if "XTENSION" in header else 0
    return int(header.get_dtype()[-1]) * (math.prod(lengths) + heap_size) if lengths else 0


def _pad_to_block(size: int) -> int:
    return size + -size % _BLOCK_BYTES
