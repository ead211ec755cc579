"""A digest that identifies an image's contents wherever its file is moved or copied.

Runs store these digests, so the sampling must never change.
"""

import hashlib

from skysift.io.files import RandomAccessFile

_SAMPLE_BYTES = 4096
#: A file gets one sample for each `_BYTES_PER_SAMPLE`, within these limits.
_BYTES_PER_SAMPLE, _MIN_SAMPLE_COUNT, _MAX_SAMPLE_COUNT = 2**15, 4, 256
#: Multiples of the golden ratio are evenly spread, and do not fall in the same columns of every row.
_GOLDEN_RATIO = 0.6180339887498949


def compute_fingerprint(files: tuple[RandomAccessFile, ...], header_checksum: int) -> str:
    """Compute a hexadecimal digest of ``header_checksum`` and of the size and sampled bytes of ``files``."""
    digest = hashlib.sha256(header_checksum.to_bytes(4))
    for file in files:
        count = min(max(file.size // _BYTES_PER_SAMPLE, _MIN_SAMPLE_COUNT), _MAX_SAMPLE_COUNT)
        last_offset = max(file.size - _SAMPLE_BYTES, 0)  # A gzipped file ends with the CRC of its contents.
        offsets = sorted(int(index * _GOLDEN_RATIO % 1 * last_offset) for index in range(count))
        # The base class reads the stored bytes, without decompressing them.
        samples = RandomAccessFile.read_ranges(file, [*offsets, last_offset], _SAMPLE_BYTES)
        digest.update(file.size.to_bytes(8) + samples)
    return digest.hexdigest()[:32]
