"""A pool whose workers are those of a Dask cluster."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any, ClassVar

lazy import distributed

from skysift.errors import SkysiftError, format_error
from skysift.execution import build_id
from skysift.execution.base import TASKS_PER_WORKER, Pool
from skysift.execution.failures import TaskFailure

CONNECT_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class ClusterPool:
    """A `Pool` on a Dask client. ``worker_count`` is None to follow the cluster's size.

    It does not use `Executor.map`, whose buffer cannot grow as workers join, nor the client's executor,
    which fetches each result at once. The client's own futures leave it on its worker until it is needed.
    """

    is_remote: ClassVar[bool] = True
    client: Any
    worker_count: int | None

    def get_worker_count(self) -> int:
        with _translate_cluster_errors():
            return self.worker_count or max(1, sum(self.client.nthreads().values()))

    def map[Tag](self, tasks: Iterable[tuple[Tag, Any]]) -> Iterator[tuple[Tag, Any]]:
        pending: deque[tuple[Tag, Any]] = deque()
        for tag, work in tasks:
            pending.append((tag, self._submit_call(work) if callable(work) else work))
            while len(pending) >= TASKS_PER_WORKER * self.get_worker_count():
                yield _fetch_result(*pending.popleft())
        while pending:
            yield _fetch_result(*pending.popleft())

    def _submit_call(self, call: Callable[[], Any]) -> Any:
        with _translate_cluster_errors():
            return self.client.submit(_run_on_worker, build_id.BUILD_ID, call, pure=False)


def _run_on_worker(expected_build_id: str, call: Callable[[], Any]) -> Any:
    """Run ``call``. The check is for a worker that joined after `open_cluster` checked the others."""
    _check_build_id(distributed.get_worker().address, build_id.BUILD_ID, expected_build_id)
    return call()


def _check_build_id(address: str, actual: object, expected: str) -> None:
    if actual != expected:
        installed = f"skysift {actual}" if isinstance(actual, str) else "another version of skysift, or none"
        raise SkysiftError(
            f"the Dask worker at {address} has {installed}, but this process has {expected}: "
            "install the same skysift for every worker, and restart them"
        )


def _fetch_result[Tag](tag: Tag, future: Any) -> tuple[Tag, Any]:
    if not isinstance(future, distributed.Future):
        return tag, future
    with _translate_cluster_errors():
        if (task_error := future.exception()) is None:
            return tag, future.result()
    if isinstance(task_error, distributed.KilledWorker):
        return tag, TaskFailure("every worker that took it died, perhaps for lack of memory")
    raise task_error.with_traceback(future.traceback())


@contextmanager
def _translate_cluster_errors() -> Iterator[None]:
    """Report an exception from the client itself, which ends the search."""
    try:
        yield
    except Exception as error:
        raise SkysiftError(
            f"the Dask cluster failed ({type(error).__name__}: {format_error(error)})"
        ) from error


@contextmanager
def open_cluster(scheduler: Any, workers: int | None) -> Iterator[Pool]:
    """Connect to a Dask address, cluster or client, and check that its workers run this code."""
    with _connect_client(scheduler) as client:
        with _translate_cluster_errors():
            # The function is from the standard library, so that a worker without skysift can answer too.
            build_ids = client.run(resolve_name, f"{build_id.__name__}:BUILD_ID", on_error="return")
        for address, actual in build_ids.items():
            _check_build_id(address, actual, build_id.BUILD_ID)
        if not build_ids:
            logging.getLogger("skysift").warning("Waiting for the cluster's first worker.")
        yield ClusterPool(client, workers)


def _connect_client(scheduler: Any) -> AbstractContextManager[Any]:
    """Return a client that closes on exit, unless ``scheduler`` is the caller's own client."""
    if find_spec("distributed") is None:
        raise SkysiftError("`scheduler` needs Dask: pip install 'dask[distributed]'")
    if isinstance(scheduler, distributed.Client):
        return nullcontext(scheduler)
    try:
        return closing(distributed.Client(scheduler, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False))
    except (OSError, ValueError) as error:
        raise SkysiftError(
            f"{scheduler}: cannot reach a Dask scheduler there ({format_error(error)})"
        ) from None
