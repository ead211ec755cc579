"""Opening a pool of local threads, local processes or Dask workers."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

lazy import loky

from skysift.errors import SkysiftError
from skysift.execution.base import TASKS_PER_WORKER, Pool
from skysift.execution.process_setup import defer_sigint, start_worker
lazy from skysift.execution.dask import open_cluster


@dataclass(frozen=True)
class LocalPool:
    """A `Pool` of threads or processes on this machine."""

    is_remote: ClassVar[bool] = False
    executor: Executor
    worker_count: int

    def get_worker_count(self) -> int:
        return self.worker_count

    def map[Tag](self, tasks: Iterable[tuple[Tag, Any]]) -> Iterator[tuple[Tag, Any]]:
        tags: deque[Tag] = deque()

        def iter_work() -> Iterator[Any]:
            for tag, work in tasks:
                tags.append(tag)
                yield work

        # Executor.map submits one task beyond its buffer before it waits. Loky's override ignores the buffer.
        buffer_size = TASKS_PER_WORKER * self.worker_count - 1
        for result in Executor.map(self.executor, _evaluate_work, iter_work(), buffersize=buffer_size):
            yield tags.popleft(), result
            del result  # It may be large, and the next one takes time.


def _evaluate_work(work: Any) -> Any:
    return work() if callable(work) else work


def open_pool(
    workers: int | None = None, scheduler: Any = None, *, in_processes: bool = False
) -> AbstractContextManager[Pool]:
    """Start workers (one per core by default), or connect to a Dask address, cluster or client."""
    if workers is not None and workers < 1:
        raise SkysiftError(f"`workers` must be at least 1, not {workers}")
    if scheduler is not None:
        return open_cluster(scheduler, workers)
    worker_count = workers or os.process_cpu_count() or 1
    return (
        open_process_pool(worker_count)
        if in_processes and worker_count > 1
        else _open_thread_pool(worker_count)
    )


@contextmanager
def _open_thread_pool(worker_count: int) -> Iterator[Pool]:
    executor = ThreadPoolExecutor(worker_count, thread_name_prefix="skysift")
    try:
        yield LocalPool(executor, worker_count)
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def open_process_pool(worker_count: int) -> Iterator[LocalPool]:
    """Loky spawns its processes without forking, and without importing the user's script again."""
    # Loky restarts a worker that has grown by 300 MB, which importing and compiling the kernels exceeds.
    environment = {"OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9"}
    executor = loky.ProcessPoolExecutor(
        worker_count, initializer=start_worker, initargs=(os.getpid(),), env=environment
    )
    try:
        with defer_sigint():
            executor.submit(int)  # The first task starts the processes.
        yield LocalPool(executor, worker_count)
    except loky.BrokenProcessPool:
        raise SkysiftError("a worker process was killed, perhaps for lack of memory") from None
    finally:
        executor.shutdown(kill_workers=True)
