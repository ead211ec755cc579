"""Filling an empty kernel cache on the idle cores. Numba compiles one function at a time in each process.

The search compiles kernels in the order of their first use. Worker processes start from the other end of
that order, so the search finds the later kernels in the cache. It never waits for a worker, so a worker's
failure or an outdated signature costs only time.
"""

import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event, types

from skysift.execution.pool import open_process_pool

#: One line for each kernel of a scan, in the order of first use: its qualified name, a space, and its types.
SIGNATURES_PATH = Path(__file__).with_name("kernel_signatures.txt")
#: Each worker needs 300 MB, and repeats the compilation of the functions that kernels share.
MAX_WORKER_COUNT = 5
_KERNEL_PACKAGES = ("skysift.measures.", "skysift.photometry.")
_PARAMETERS_DTYPE = "skysift.measures.parameters:PARAMETERS.record.dtype"


@contextmanager
def compile_kernels_in_parallel(workers: int | None) -> Iterator[None]:
    """Start up to ``workers - 1`` processes if the block compiles a listed kernel. They end with it."""
    worker_count = min((workers or os.process_cpu_count() or 1) - 1, MAX_WORKER_COUNT)
    with (
        ExitStack() as stack,
        event.install_listener("numba:compile", _CacheMissListener(stack, worker_count)),
    ):
        yield


class _CacheMissListener(event.Listener):
    """Starts the workers once. Numba holds its compiler lock during each call."""

    def __init__(self, stack: ExitStack, worker_count: int) -> None:
        self._stack, self._worker_count = stack, worker_count

    def on_start(self, compilation: event.Event) -> None:
        kernel = compilation.data["dispatcher"]
        if self._worker_count < 1 or not kernel.stats.cache_path:
            return
        # Loky raises AssertionError in a daemonic process, and RuntimeError if a worker has died.
        with suppress(OSError, AssertionError, RuntimeError):
            signatures = read_signatures()
            if any(name == get_qualified_name(kernel.py_func) for name, _ in signatures):
                worker_count, self._worker_count = self._worker_count, 0
                executor = self._stack.enter_context(open_process_pool(worker_count)).executor
                for name, argument_types in reversed(signatures):
                    executor.submit(compile_signature, name, argument_types)

    def on_end(self, compilation: event.Event) -> None:
        pass


def read_signatures() -> list[tuple[str, str]]:
    """Return the name and the argument types on each line of `SIGNATURES_PATH`."""
    lines = SIGNATURES_PATH.read_text(encoding="utf-8").splitlines()
    return [line.partition(" ")[::2] for line in lines if not line.startswith("#")]


def get_qualified_name(definition: Any) -> str:
    """Return the name by which `pkgutil.resolve_name` finds a function or class."""
    return f"{definition.__module__}:{definition.__qualname__}"


def compile_signature(name: str, argument_types: str) -> None:
    """Compile the kernel ``name`` into the cache, unless it is there."""
    kernel = pkgutil.resolve_name(name)
    kernel.compile(tuple(parse_type(argument_types)))


def format_type(numba_type: Any) -> str:
    """Return an expression for a type. It refers to records by name, so a new field does not outdate it."""
    match numba_type:
        case types.Array(ndim=ndim, layout=layout):
            axes = ", ".join([":"] * (ndim - 1) + ["::1" if layout == "C" else ":"])
            suffix = "" if numba_type.mutable else ".copy(readonly=True)"
            return f"{format_type(numba_type.dtype)}[{axes}]{suffix}"
        case types.Record() if name := _find_record_name(numba_type):
            return f"get_record({name!r})"
        case types.Tuple() | types.UniTuple() | types.NamedTuple() | types.NamedUniTuple():
            members = ", ".join(map(format_type, numba_type.types))
            tuple_class = getattr(numba_type, "instance_class", None)
            name = f", {get_qualified_name(tuple_class)!r}" if tuple_class else ""
            return f"make_tuple([{members}]{name})"
    return "boolean" if numba_type == types.boolean else repr(numba_type)


def parse_type(text: str) -> Any:
    """Invert `format_type`. Numba evaluates its own signature strings in the same way."""
    return eval(text, vars(types) | {"get_record": _get_record_type, "make_tuple": _make_tuple_type})


def _get_record_type(name: str) -> Any:
    return numba.from_dtype(pkgutil.resolve_name(name))


def _make_tuple_type(members: list[Any], class_name: str | None = None) -> Any:
    return types.BaseTuple.from_types(members, class_name and pkgutil.resolve_name(class_name))


def _find_record_name(record: Any) -> str | None:
    """Return the first qualified name of the dtype of ``record`` in the imported modules of kernels."""
    names = [
        f"{module_name}:{name}"
        for module_name, module in sys.modules.copy().items()
        if module_name.startswith(_KERNEL_PACKAGES)
        for name, value in vars(module).items()
        if isinstance(value, np.dtype) and value.names
    ]
    return next(
        (name for name in (_PARAMETERS_DTYPE, *sorted(names)) if _get_record_type(name) == record), None
    )
