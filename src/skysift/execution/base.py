"""The interface of a pool of workers."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Protocol

#: One task running and one queued keeps a worker busy, and keeps few results in memory.
TASKS_PER_WORKER = 2


class Pool(Protocol):
    """An ordered, bounded map over threads, processes or a cluster."""

    #: True if tasks and results cross a network.
    is_remote: ClassVar[bool]

    def get_worker_count(self) -> int:
        """Return the number of tasks that can run at once."""
        ...

    def map[Tag](self, tasks: Iterable[tuple[Tag, Any]]) -> Iterator[tuple[Tag, Any]]:
        """Run ``(tag, call)`` pairs and yield ``(tag, result)`` in the same order.

        At most `TASKS_PER_WORKER` tasks per worker are pending. A result that is already known may be
        given in place of a call. An exception that a call raises is raised here.
        """
        ...
