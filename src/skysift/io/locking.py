"""An exclusive lock between processes, on any file system."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLock

#: What ``flock`` reports on NFS and Lustre mounts without it. `FileLock` itself handles only ENOSYS.
_UNSUPPORTED_ERRNOS = {errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP}


@contextmanager
def hold_lock(path: Path, *, timeout_seconds: float = 0) -> Iterator[None]:
    """Hold the lock at ``path``. Raises ``filelock.Timeout`` if it is still held after ``timeout_seconds``.

    Without ``flock``, the lock is the existence of a file beside ``path`` that names its owner's process
    and host. If the owner dies, a process on the same host reclaims it.
    """
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path, timeout=timeout_seconds))
        except OSError as error:
            if error.errno not in _UNSUPPORTED_ERRNOS:
                raise
            stack.enter_context(SoftFileLock(f"{path}.pid", timeout=timeout_seconds))
        yield
