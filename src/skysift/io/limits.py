"""The largest inputs that are read. Each lies well above real use and is checked before memory is spent."""

from skysift.errors import SkysiftError

#: Pixels along one side of a FITS image or an array. The widest survey mosaics have about 20,000.
IMAGE_SIDE = 100_000
#: Pixels that can only be decoded all at once: a PNG or JPEG, or one tile of a tile-compressed image.
PIXELS_AT_ONCE = 8192 * 8192
#: Bytes that a gzipped FITS file may unpack to, up to the end of the image in use.
UNPACKED_BYTES = 16 * 2**30
#: Header cards read from one FITS file. Long AIPS and CASA histories run to tens of thousands.
HEADER_CARDS = 500_000
#: Rows of a catalogue. LoTSS DR2 has 4.4 million.
TABLE_ROWS = 50_000_000
#: Columns of a catalogue.
TABLE_COLUMNS = 2_000
#: Rows times columns of a text or Parquet catalogue.
TABLE_CELLS = 500_000_000
#: Bytes of a catalogue, once unpacked. Catalogues are held in memory.
TABLE_BYTES = 8 * 2**30
#: How many times its size a gzipped catalogue may unpack to, once that is over 64 MiB.
TABLE_PACKING = 100
#: Characters in one line of a text table. Zooniverse exports hold cells of several hundred thousand.
LINE_LENGTH = 10_000_000

#: No deflate stream (gzip, PNG) unpacks to more than this many times its size.
DEFLATE_RATIO = 1032


def check_limit(amount: int, limit: int, description: str, remedy: str = "") -> None:
    """Refuse an ``amount`` of ``description`` that exceeds ``limit``."""
    if amount > limit:
        raise SkysiftError(
            f"{amount:,} {description} is over the limit of {limit:,}" + (remedy and f"; {remedy}")
        )


def check_rows(count: int) -> None:
    """Refuse a catalogue with too many rows."""
    check_limit(count, TABLE_ROWS, "rows", "split the table")


def check_decompressed_size(size: int) -> None:
    """Refuse to unpack too much of a gzipped file."""
    check_limit(size, UNPACKED_BYTES, "unpacked bytes", "gunzip the file first")
