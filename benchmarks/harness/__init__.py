"""The code that the cases share.

A case is a module in ``benchmarks/`` with a one-line docstring and a function ``run_benchmark(bench)`` that
yields `ResultTable` objects. It is found by its file name. It calls `check_result` before it reports a time.
"""

from benchmarks.harness.bench import Bench, ResultMismatchError, check_result
from benchmarks.harness.report import ResultTable, format_duration, format_number, format_ratio

__all__ = [
    "Bench",
    "ResultMismatchError",
    "ResultTable",
    "check_result",
    "format_duration",
    "format_number",
    "format_ratio",
]
