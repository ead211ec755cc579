"""Writing a file so that, even after a crash, it is either complete or absent."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

#: Windows cannot open a directory, nor can a user without read permission; some file systems cannot sync one.
_UNSUPPORTED_ERRNOS = {errno.EACCES, errno.EINVAL, errno.EBADF, errno.ENOTSUP, errno.EOPNOTSUPP}


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces ``path`` if the block succeeds.

    The temporary file does not exist yet, and has the same suffix, for writers that infer the format from it.
    """
    path = Path(path)
    temporary = path.with_name(f".{os.urandom(6).hex()}.part{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
        sync_directory(path.parent)
    except OSError as error:
        if error.filename is not None and str(error.filename) != str(temporary):
            raise
        # The user does not know the temporary name. NumPy reports a full disk only as a short write.
        cause = error.strerror or f"could not be written, perhaps because the disk is full ({error})"
        raise OSError(error.errno, cause, str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)


def sync_directory(directory: Path) -> None:
    """Make the renames in ``directory`` durable, where the system supports that."""
    try:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRNOS:
            raise OSError(error.errno, error.strerror, str(directory)) from error
