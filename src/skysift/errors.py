"""The exception for invalid input, and helpers for the errors and warnings of libraries."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class SkysiftError(ValueError):
    """Bad input or an impossible request. The message is one line that names the file and the cause."""


# Warning filters belong to the whole process, so only one thread at a time may swap them.
_FILTERS = threading.RLock()


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Hide warnings about departures from a standard, which nearly every real file has."""
    with _FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def format_error(error: BaseException) -> str:
    """The message of ``error`` without line breaks."""
    return " ".join(str(error).split()) or type(error).__name__
