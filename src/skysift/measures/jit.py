"""Compiling kernels with Numba, and caching their machine code on disk."""

import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
# Parsing each module with `ast` would add a tenth of a second to every command.
_IMPORT = re.compile(r"^\s*(?:lazy )?(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, cache the result on disk, and run without the GIL."""
    kernel: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No cache directory is writable, as in a read-only container.
        kernel._cache = _KernelCache(function)
    return cast(Function, kernel)


def compile_helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels may call. It compiles faster than a kernel."""
    return cast(Function, numba.njit(**_HELPER_OPTIONS)(function))


def compile_on_demand[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a function that Python calls uncompiled, on scalars or arrays."""
    return register_jitable(error_model="numpy")(function)


def compile_reduction[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper whose sums may be reordered, so that they vectorise.

    Their rounding is still repeatable.
    """
    return cast(Function, numba.njit(fastmath={"reassoc", "nsz"}, **_HELPER_OPTIONS)(function))


class _KernelCache(FunctionCache):
    """Numba's cache, invalidated by a change to any module of the package that the kernel's module imports.

    Numba checks only the kernel's own file, but compiles in the constants and functions of the others.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_hash = _hash_module_sources(function.__module__)
        self._cache_file = _VerifiedCacheFile(self.cache_path, self._impl.filename_base, source_hash)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's method first imports and registers all of its implementations, which takes half a second.
        # Machine code needs only the runtime, and the compiler registers the rest on a cache miss.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


class _VerifiedCacheFile(IndexDataCacheFile):
    """Cache files that count as absent if damaged, and are not saved if the disk refuses them."""

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump(data)
        with suppress(OSError):
            super().save(key, (self._compute_checksum(key, payload), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # Unpickling damaged data can raise any type.
            checksum, payload = super().load(key)
            if checksum == self._compute_checksum(key, payload):
                return pickle.loads(payload)
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return super()._load_index()
        return {}

    def _compute_checksum(self, key: Any, payload: bytes) -> bytes:
        # Numba writes the index before the data and reuses file names, so an interrupted or concurrent
        # save can leave the index pointing to code for other sources or another processor.
        _, processor, _ = key
        return hashlib.sha256(repr((self._source_stamp, processor)).encode() + payload).digest()


@cache
def _hash_module_sources(module_name: str) -> str:
    """Hash the source of a module and of those in its top-level package that it imports, transitively."""
    package = module_name.partition(".")[0]
    sources: dict[str, str] = {}
    pending = [module_name]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name], imported_names = _read_module(package, name)
            pending += imported_names
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


@cache
def _read_module(package: str, name: str) -> tuple[str, list[str]]:
    """Return the hash of a module's source, or "" if it is no module, and its imports from ``package``."""
    base = Path(sys.modules[package].__file__ or "").parent.joinpath(*name.split(".")[1:])
    path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    if not path.is_file():
        return "", []
    source, imported_names = path.read_text(encoding="utf-8"), []
    for parent, members, module in _IMPORT.findall(source):
        if (parent or module).partition(".")[0] == package:
            imported_names += [
                parent or module,
                *(f"{parent}.{member}" for member in re.findall(r"\w+", members)),
            ]
    return hashlib.sha256(source.encode()).hexdigest(), imported_names
