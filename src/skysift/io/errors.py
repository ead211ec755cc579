"""Conversion of the exceptions that libraries raise about a file to one-line errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from skysift.errors import SkysiftError, format_error


class NotAnImageError(SkysiftError):
    """The file is readable but contains no image, so it may be a catalogue."""


class FileChangedError(SkysiftError):
    """The file is no longer the version that was opened."""

    def __init__(
        self, message: str = "the file was replaced, truncated or modified while it was in use"
    ) -> None:
        super().__init__(message)


@contextmanager
def prefix_errors_with_path(file: object) -> Iterator[None]:
    """Prefix the message of any input error with ``file``."""
    try:
        yield
    except FileNotFoundError:
        raise SkysiftError(f"{file}: no such file") from None
    except OSError as error:
        raise SkysiftError(f"{file}: {(error.strerror or format_error(error)).lower()}") from error
    except SkysiftError as error:
        if str(error).startswith(f"{file}: "):
            raise
        raise type(error)(f"{file}: {format_error(error)}") from error


@contextmanager
def translate_decode_errors(what: str) -> Iterator[None]:
    """Report a decoder's failure as damage to ``what``. Decoders raise every type of error on bad bytes."""
    try:
        yield
    except SkysiftError:
        raise
    except MemoryError:
        raise SkysiftError(f"not enough memory to read the {what}") from None
    except Exception as error:
        raise SkysiftError(f"the {what} is truncated or damaged ({format_error(error)[:160]})") from error


def format_name_list(names: list[str], max_count: int = 60) -> str:
    """Join up to ``max_count`` names of columns or HDUs, each truncated to 40 characters."""
    return ", ".join(name[:40] for name in names[:max_count]) + (", …" if len(names) > max_count else "")
