"""Random access to the bytes of a file, plain or gzipped, with no file left open."""

import gzip
import os
import stat
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skysift.errors import SkysiftError
from skysift.io import limits
from skysift.io.cache import BLOCKS, BlockCache
from skysift.io.errors import FileChangedError, translate_decode_errors

#: Bytes read on opening a file: enough to identify its format, and for most FITS headers.
HEAD_BYTES = 4 * 2880
#: A gzipped file is decompressed in blocks of this size. The restart point of each takes 40 kB.
BLOCK_BYTES = 4 * 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_COMPRESSED_CHUNK_BYTES = 2**16
_DECOMPRESSION_ADVICE = "unpack it first; only gzip and fpack compression are read"
#: Error messages by magic number, in lower case.
_UNSUPPORTED_FORMATS: dict[bytes | tuple[bytes, ...], str] = {
    b"bzh9": f"this is a bzip2 file: {_DECOMPRESSION_ADVICE}",
    b"\xfd7zxz": f"this is an xz file: {_DECOMPRESSION_ADVICE}",
    b"\x1f\x9d": f"this is a .Z file: {_DECOMPRESSION_ADVICE}",
    b"pk\x03\x04": "this is a zip file or a spreadsheet: unpack it, or save the table as CSV",
    b"\xd0\xcf\x11\xe0": "this is a spreadsheet: save the table as CSV",
    b"\x89hdf": "this is an HDF5 file: export it as FITS",
    b"version https://git-lfs": "this is a Git LFS pointer, not the data: run git lfs pull",
    (b"<!doctype html", b"<html"): "this is a web page: the download may have failed",
}


@dataclass(frozen=True)
class RandomAccessFile:
    """One version of a file. Reading raises `FileChangedError` once ``path`` refers to another.

    Nothing is memory-mapped, since access to a mapped page of a truncated file raises SIGBUS.
    """

    path: Path
    size: int
    modified_ns: int
    #: Detects a replacement that preserves the size and the modification time.
    changed_ns: int

    @classmethod
    def from_path(cls, path: Path) -> Self:
        """Record the current version of the file at ``path``."""
        status = path.stat()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            raise SkysiftError("this is a pipe or a device, which cannot be read twice; save it as a file")
        return cls(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def check_unchanged(self) -> None:
        """Raise `FileChangedError` if the file is no longer this version."""
        if self.from_path(self.path) != self:
            raise FileChangedError

    @contextmanager
    def open_stream(self, buffering: int = -1) -> Iterator[BinaryIO]:
        """Open the stored bytes, and check on exit that they were those of this version."""
        try:
            with self.path.open("rb", buffering) as stream:
                yield stream  # type: ignore[misc]
        finally:
            self.check_unchanged()

    def read(self, offset: int, length: int) -> bytes:
        """Return up to ``length`` bytes from ``offset``."""
        with self.open_stream(buffering=0) as stream:
            stream.seek(offset)
            return stream.read(length)

    def read_ranges(self, offsets: Iterable[int], length: int) -> bytes:
        """Return the concatenation of ``length`` bytes from each of ``offsets``."""
        with self.open_stream(buffering=0) as stream:
            if hasattr(os, "pread"):  # One system call for each range, instead of two.
                descriptor = stream.fileno()
                return b"".join([os.pread(descriptor, length, offset) for offset in offsets])
            return b"".join([stream.read(length) for _ in map(stream.seek, offsets)])

    def has_length(self, length: int) -> bool:
        """Return whether the contents are at least ``length`` bytes long."""
        return length <= self.size


@dataclass(frozen=True)
class GzippedFile(RandomAccessFile):
    """The decompressed contents of a gzipped file."""

    def read(self, offset: int, length: int) -> bytes:
        limits.check_decompressed_size(offset + length)
        parts = []
        for index in range(offset // BLOCK_BYTES, (offset + length - 1) // BLOCK_BYTES + 1):
            block = BLOCKS.get((self, index), partial(self._decompress_block, index))
            start = offset - index * BLOCK_BYTES
            parts.append(block[max(start, 0) : start + length].data)
        return b"".join(parts)

    def read_ranges(self, offsets: Iterable[int], length: int) -> bytes:
        return b"".join([self.read(offset, length) for offset in offsets])

    def has_length(self, length: int) -> bool:
        if length > self.size * limits.DEFLATE_RATIO:
            return False
        limits.check_decompressed_size(length)
        # A complete gzip file ends with its decompressed size, modulo 2**32. If that is a valid FITS
        # size and is at least `length`, nothing needs to be decompressed yet.
        declared_size = int.from_bytes(super().read(max(self.size - 4, 0), 4), "little")
        declared_size += length - length % 2**32
        return (declared_size >= length and declared_size % 2880 == 0) or len(self.read(length - 1, 1)) == 1

    def _decompress_block(self, index: int) -> NDArray[np.uint8]:
        return _GZIP_INDEXES.get(self, partial(_GzipIndex, self)).read_block(index)


class _RestartPoint(NamedTuple):
    offset: int
    decompressor: zlib._Decompress


class _GzipIndex:
    """The state of zlib at the start of each block of a gzipped file.

    ``gzip.GzipFile`` decompresses from the first byte again on every backward seek, which is quadratic in
    the number of tiles.
    """

    def __init__(self, file: RandomAccessFile) -> None:
        self._file = file
        #: An estimate of the final size, for a compression ratio of 2.
        self.nbytes = 40_000 * (1 + 2 * file.size // BLOCK_BYTES)
        self._restart_points = [_RestartPoint(0, zlib.decompressobj(wbits=31))]
        self._is_complete = False
        self._lock = threading.Lock()

    def read_block(self, index: int) -> NDArray[np.uint8]:
        """Return block ``index``, which is short or empty at the end of the contents."""
        with self._lock:
            while (last_index := len(self._restart_points) - 1) <= index and not self._is_complete:
                data, next_point = self._inflate(last_index)
                self._is_complete = len(data) < BLOCK_BYTES
                if not self._is_complete:
                    self._restart_points.append(next_point)
                if last_index == index:
                    return np.frombuffer(data, np.uint8)
        return np.frombuffer(self._inflate(index)[0] if index <= last_index else b"", np.uint8)

    def _inflate(self, index: int) -> tuple[bytes, _RestartPoint]:
        offset, state = self._restart_points[index]
        state, parts, remaining_bytes = state.copy(), [], BLOCK_BYTES
        with self._file.open_stream() as stream, translate_decode_errors("gzip data"):
            while remaining_bytes:
                stream.seek(offset)
                chunk = stream.read(_COMPRESSED_CHUNK_BYTES)
                if state.eof:  # bgzip and cat concatenate several gzip members in one file.
                    if not chunk.startswith(_GZIP_MAGIC):
                        break
                    state = zlib.decompressobj(wbits=31)
                parts.append(state.decompress(chunk, remaining_bytes))
                if not (chunk or parts[-1] or state.eof):
                    raise SkysiftError("truncated: the gzip data end early")
                offset += len(chunk) - len(state.unused_data if state.eof else state.unconsumed_tail)
                remaining_bytes -= len(parts[-1])
        return b"".join(parts), _RestartPoint(offset, state)


_GZIP_INDEXES = BlockCache(64 * 2**20)


def to_absolute_path(path: str | os.PathLike[str]) -> Path:
    """Return the absolute form of ``path``. Symbolic links are not resolved, since users know their names."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def open_file(path: Path) -> tuple[RandomAccessFile, bytes]:
    """Return the file at ``path`` and the first bytes of its contents."""
    file = RandomAccessFile.from_path(path)
    if (head := file.read(0, HEAD_BYTES)).startswith(_GZIP_MAGIC):
        file = GzippedFile(path, file.size, file.modified_ns, file.changed_ns)
        head = file.read(0, HEAD_BYTES)
    if not head:
        raise SkysiftError("the file is empty")
    return file, head


def open_table(file: RandomAccessFile) -> IO[bytes]:
    """Open a table's contents as a stream, if they are within the size limit."""
    if not isinstance(file, GzippedFile):
        limits.check_limit(file.size, limits.TABLE_BYTES, "bytes in a table", "split it")
        return file.path.open("rb")
    # Real tables have a compression ratio of about 10; deflate allows about 1000.
    max_bytes = min(limits.TABLE_BYTES, max(limits.TABLE_PACKING * file.size, 2**26))
    if len(file.read(max_bytes, 1)):
        raise SkysiftError(f"it unpacks to more than the limit of {max_bytes:,} bytes; gunzip it first")
    return gzip.open(file.path)  # type: ignore[return-value]


def reject_unsupported_formats(head: bytes) -> None:
    """Raise an error that names the format, if ``head`` starts a known but unsupported one."""
    for magic, message in _UNSUPPORTED_FORMATS.items():
        if head.lstrip().lower().startswith(magic):
            raise SkysiftError(message)
