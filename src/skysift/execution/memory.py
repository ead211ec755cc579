"""Releasing memory between the steps of a large search."""

import ctypes
import sys


def release_memory() -> None:
    """Return to the system what the worker threads have freed.

    The GNU C library keeps freed memory in each thread's arena, where the main thread cannot reuse it.
    """
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
