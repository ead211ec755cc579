"""Results as Markdown."""

import os
import platform
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from skysift import __version__

_LIBRARIES = ("numpy", "numba", "scipy", "astropy")


@dataclass
class ResultTable:
    """A titled table, with a note below it that gives the method."""

    title: str
    columns: Sequence[str]
    note: str = ""
    rows: list[Sequence[object]] = field(default_factory=list)

    def add_row(self, *cells: object) -> None:
        """Add a row."""
        self.rows.append(cells)

    def to_markdown(self) -> str:
        """Return the title, the table and the note."""
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        body = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
        return f"## {self.title}\n\n{body}\n\n{self.note}".rstrip() + "\n"


def format_number(number: float) -> str:
    """Return a number to three figures."""
    return f"{float(f'{number:.3g}'):,g}"


def format_duration(seconds: float) -> str:
    """Return a time to three figures, in a unit that suits it."""
    unit, size = ("s", 1.0) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{format_number(seconds / size)} {unit}"


def format_ratio(larger: float, smaller: float) -> str:
    """Return how many times one figure is another."""
    return f"{larger / smaller:.1f}×"


def describe_machine() -> str:
    """Return a sentence on the hardware and the versions."""
    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    memory_gb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    hardware = f"{os.process_cpu_count()} cores of {model[1] if model else platform.machine()}"
    return (
        f"Measured on {hardware} with {memory_gb:.0f} GB, under {platform.system()}: Python "
        f"{platform.python_version()}, skysift {__version__}, {libraries}, zlib {zlib.ZLIB_RUNTIME_VERSION}."
    )
