"""The failure of one image, as a value that a worker returns like any result."""

from collections.abc import Callable
from typing import Any, NamedTuple

from skysift.errors import SkysiftError
from skysift.measures.base import MeasurementError


class TaskFailure(NamedTuple):
    """What a task returns in place of its result when its input is unusable."""

    reason: str


def call_capturing_errors[Result](
    call: Callable[..., Result], *args: Any, file: str = "an image"
) -> Result | TaskFailure:
    """Return ``call(*args)``, or a `TaskFailure` if the input is unusable, so that the search continues.

    Any other exception is a programming error. It propagates, with a note that names ``file``.
    """
    try:
        return call(*args)
    except (SkysiftError, MeasurementError) as error:
        return TaskFailure(str(error))
    except OSError as error:
        return TaskFailure(error.strerror or str(error))
    except MemoryError:
        return TaskFailure("out of memory")
    except Exception as error:
        error.add_note(f"This is an internal error in skysift, raised while processing {file}.")
        raise
