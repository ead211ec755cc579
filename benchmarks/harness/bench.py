"""Timing a call or a command."""

import math
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from benchmarks.harness.inputs import Inputs

SKYSIFT_COMMAND = [sys.executable, "-m", "skysift"]
# Short work is repeated until this much time has gone into it; long work is steady enough as it is.
_REPEAT_SECONDS = 20.0


class ResultMismatchError(Exception):
    """A result is wrong, so its time is not reported."""


def check_result(condition: object, statement: str) -> None:
    """Stop the case unless ``statement`` holds."""
    if not condition:
        raise ResultMismatchError(f"it is not true that {statement}")


class Usage(NamedTuple):
    """A command's time, memory and output. Memory excludes mapped files, and is NaN off Linux."""

    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: str


@dataclass(frozen=True)
class Bench:
    """The context of a case.

    Attributes
    ----------
    quick
        True if the case should use tiny inputs, only to show that it runs.
    inputs
        Simulated inputs, made on first use.
    scratch
        An empty directory that is removed after the case.
    data
        The directory of real images, if there is one.
    pybdsf
        A Python interpreter that has PyBDSF, if there is one.
    """

    quick: bool
    inputs: Inputs
    scratch: Path
    data: Path | None
    pybdsf: Path | None

    def choose_size[T](self, full: T, quick: T) -> T:
        """Return one value in a full run and the other in a quick one."""
        return quick if self.quick else full

    def time_call[T](self, function: Callable[[], T], repeats: int = 5) -> tuple[float, T]:
        """Return the best wall time of up to ``repeats`` calls, and the last call's result."""
        os.sync()  # Writing out freshly made inputs would take CPU time.
        times: list[float] = []
        while not times or (len(times) < self.choose_size(repeats, 1) and sum(times) < _REPEAT_SECONDS):
            start = perf_counter()
            result = function()
            times.append(perf_counter() - start)
        return min(times), result

    def time_skysift(
        self, *arguments: object, repeats: int = 3, env: Mapping[str, str] | None = None
    ) -> Usage:
        """Time a whole ``skysift`` command, start-up included."""
        return self.time_command(*SKYSIFT_COMMAND, *arguments, repeats=repeats, env=env)

    def time_command(
        self, *arguments: object, repeats: int = 3, env: Mapping[str, str] | None = None
    ) -> Usage:
        """Time a command, run in the scratch directory. It must succeed."""
        seconds, (cpu_seconds, peak_mb, output) = self.time_call(
            lambda: self._run_process(list(map(str, arguments)), env), repeats
        )
        return Usage(seconds, cpu_seconds, peak_mb, output)

    def _run_process(self, arguments: list[str], env: Mapping[str, str] | None) -> tuple[float, float, str]:
        """Return the CPU seconds, peak memory and output of one run."""
        start_cpu_seconds = _get_child_cpu_seconds()
        with tempfile.TemporaryFile("w+") as log:
            environment = {**os.environ, **(env or {})}
            process = subprocess.Popen(arguments, stdout=log, stderr=log, cwd=self.scratch, env=environment)
            samples: list[float] = []
            finished = threading.Event()
            watcher = threading.Thread(target=_sample_memory, args=(process.pid, samples, finished))
            watcher.start()
            try:
                process.wait()
            finally:
                finished.set()
                watcher.join()
            log.seek(0)
            output = log.read()
        check_result(process.returncode == 0, f"`{' '.join(arguments)}` succeeds. It said:\n{output[-2000:]}")
        return _get_child_cpu_seconds() - start_cpu_seconds, max(samples, default=math.nan), output


def _get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _sample_memory(pid: int, samples: list[float], finished: threading.Event) -> None:
    """Sample a process's own memory. The kernel's own high-water mark would count mapped files too."""
    while not finished.wait(0.02):
        try:
            status = Path(f"/proc/{pid}/status").read_text()
        except OSError:
            return
        samples.extend(int(kib) * 1024 / 1e6 for kib in re.findall(r"RssAnon:\s*(\d+)", status))
