"""Signal handling and garbage collection in the worker processes that skysift starts."""

import gc
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
lazy from multiprocessing import resource_tracker


@contextmanager
def defer_sigint() -> Iterator[None]:
    """Defer SIGINT until the block ends. Processes started in the block inherit it as blocked.

    A pool that is interrupted while it starts cannot be shut down, and each worker prints a traceback.
    """
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # If the first process started it, that would reset the mask.
    received: list[int] = []
    # Child processes inherit the mask. The handler is for a signal that is delivered to another thread.
    previous_handler = signal.signal(signal.SIGINT, lambda number, frame: received.append(number))
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
        signal.signal(signal.SIGINT, previous_handler)
    if received:
        signal.raise_signal(signal.SIGINT)


def reduce_gc_frequency() -> None:
    """Collect less often: importing Numba and Astropy creates many objects and no garbage."""
    gc.set_threshold(50_000, 50)


def start_worker(parent_pid: int) -> None:
    """Initialise a worker of the process ``parent_pid``."""
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles SIGINT, and terminates the workers.
    reduce_gc_frequency()


def _exit_with_parent(parent_pid: int) -> None:
    """A killed parent cannot terminate its workers, which would block on their shared queues indefinitely."""
    while os.getppid() == parent_pid:
        time.sleep(0.5)
    os._exit(1)
