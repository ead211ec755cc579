"""Reporting on standard error that long work is in progress."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
lazy from numba.core import event
lazy from rich.console import Console
lazy from rich.progress import Progress

#: Work that takes less than this shows no progress, and does not import Rich.
DELAY_SECONDS = 1.5
#: The interval between lines in a log file, where a bar cannot be drawn.
LOG_INTERVAL_SECONDS = 30.0
_NO_CACHE_HINT = "To keep them for later runs, set NUMBA_CACHE_DIR to a directory that you can write to."


class _ProgressReporter:
    def __init__(self, label: str) -> None:
        self.label, self.next_report_time = label, time.monotonic() + DELAY_SECONDS
        self.bar: Progress | None = None

    def __call__(self, done: float, total: int) -> None:
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=done)
        elif time.monotonic() >= self.next_report_time and done < total:
            if sys.stderr.isatty():
                self._start_bar(done, total)
            else:
                click.echo(f"{self.label}: {done / total:.0%}", err=True)
                self.next_report_time = time.monotonic() + LOG_INTERVAL_SECONDS

    def _start_bar(self, done: float, total: int) -> None:
        self.bar = Progress(console=Console(stderr=True), transient=True, refresh_per_second=4)
        self.bar.add_task(self.label, total=total, completed=int(done))
        self.bar.start()


@contextmanager
def show_progress(label: str) -> Iterator[Callable[[float, int], None]]:
    """Yield a function of ``(done, total)`` that shows a bar after `DELAY_SECONDS`."""
    reporter = _ProgressReporter(label)
    try:
        yield reporter
    finally:
        if reporter.bar is not None:
            reporter.bar.stop()


@contextmanager
def report_compilation() -> Iterator[None]:
    """Print one notice if Numba compiles a kernel that it did not find in its cache."""

    class CompilationListener(event.Listener):
        has_reported = False

        def on_start(self, compilation: event.Event) -> None:
            kernel = compilation.data["dispatcher"]
            if not self.has_reported and kernel.py_func.__module__.startswith("skysift."):
                self.has_reported = True
                hint = "Later runs reuse them." if kernel.stats.cache_path else _NO_CACHE_HINT
                click.echo(f"Compiling kernels for this machine. {hint}", err=True)

        def on_end(self, compilation: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", CompilationListener()):
        yield
