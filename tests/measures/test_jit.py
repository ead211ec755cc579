"""A kernel's cache is reused while it is valid, and never otherwise."""

import importlib
import sys

import numba
import pytest

from skysift.measures import jit

SOURCES = {
    "__init__.py": "",
    "kernels.py": """
from example_package.nested import (
    derived,
)
from skysift.measures.jit import compile_kernel

FACTOR = derived.FACTOR

@compile_kernel
def scale_value(value):
    return FACTOR * value
""",
    "nested/__init__.py": "",
    "nested/derived.py": "lazy from example_package.constants import BASE\nFACTOR = 2 * BASE\n",
    "constants.py": "BASE = 1\n",
    "unrelated.py": "",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    directory = tmp_path / "example_package"
    for name, source in SOURCES.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return directory


def run_kernel():
    """Import the package as a new process would. Return the kernel's result, and whether it was cached."""
    jit._hash_module_sources.cache_clear()
    jit._read_module.cache_clear()
    try:
        kernel = importlib.import_module("example_package.kernels").scale_value
        return kernel(10), bool(kernel.stats.cache_hits)
    finally:
        for name in [name for name in sys.modules if name.startswith("example_package")]:
            del sys.modules[name]


def test_a_change_to_an_indirectly_imported_constant_recompiles(package):
    assert [run_kernel(), run_kernel()] == [(20, False), (20, True)]
    (package / "unrelated.py").write_text("VALUE = 1\n")
    assert run_kernel() == (20, True)
    (package / "constants.py").write_text("BASE = 3\n")
    assert [run_kernel(), run_kernel()] == [(60, False), (60, True)]


def flip_middle_byte(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 0xFF]) + data[middle + 1 :]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda data: b""),
        ("*.nbi", lambda data: data[:-9]),
        ("*.nbc", lambda data: b""),
        ("*.nbc", lambda data: bytes(len(data))),
        ("*.nbc", flip_middle_byte),
    ],
)
def test_a_damaged_cache_file_is_replaced(package, pattern, damage):
    run_kernel()
    (path,) = package.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert [run_kernel(), run_kernel()] == [(20, False), (20, True)]


def test_old_machine_code_under_a_new_index_is_not_used(package):
    """A process that is killed between writing the index and the data leaves this state."""
    run_kernel()
    (path,) = package.rglob("*.nbc")
    old_code = path.read_bytes()
    (package / "constants.py").write_text("BASE = 3\n")
    run_kernel()
    path.write_bytes(old_code)
    assert run_kernel() == (60, False)
