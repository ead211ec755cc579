"""Compiling kernels in worker processes while the cache is empty."""

import importlib
import multiprocessing
import subprocess
import sys
import time
from pathlib import Path

import pytest
from numba.core.caching import NullCache

from skysift.execution import precompilation

KERNELS = """
from skysift.measures.jit import compile_kernel

@compile_kernel
def add_one(value):
    return value + 1

@compile_kernel
def add_two(value):
    return value + 2
"""


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    """A module of two listed kernels with an empty cache. A third listed kernel does not exist."""
    (tmp_path / "listed_kernels.py").write_text(KERNELS)
    signatures = tmp_path / "signatures.txt"
    names = "add_one", "add_two", "missing"
    signatures.write_text("".join(f"listed_kernels:{name} make_tuple([float64])\n" for name in names))
    monkeypatch.setattr(precompilation, "SIGNATURES_PATH", signatures)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("listed_kernels")
    del sys.modules["listed_kernels"]


def test_a_worker_compiles_the_later_kernel_and_ends_with_the_block(kernels):
    children = set(multiprocessing.active_children())
    with precompilation.compile_kernels_in_parallel(2):
        assert kernels.add_one(1.0) == 2
        assert len(set(multiprocessing.active_children()) - children) == 1
        cache, deadline = Path(kernels.add_two.stats.cache_path), time.monotonic() + 120
        while not any(cache.glob("*add_two*.nbc")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert kernels.add_two(1.0) == 3
    assert (kernels.add_two.stats.cache_hits.total(), kernels.add_two.stats.cache_misses.total()) == (1, 0)
    assert set(multiprocessing.active_children()) <= children


@pytest.mark.parametrize(("workers", "has_cache"), [(1, True), (2, False)])
def test_no_worker_starts_without_a_second_core_or_a_cache(kernels, workers, has_cache):
    children = set(multiprocessing.active_children())
    if not has_cache:
        kernels.add_one._cache = NullCache()
    with precompilation.compile_kernels_in_parallel(workers):
        assert kernels.add_one(1.0) == 2
        assert set(multiprocessing.active_children()) <= children


def test_the_signatures_are_those_of_a_scan():
    script, path = Path(__file__).with_name("list_kernel_signatures.py"), precompilation.SIGNATURES_PATH
    expected = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    assert path.read_text(encoding="utf-8") == expected, f"update it with: python {script} > {path}"
