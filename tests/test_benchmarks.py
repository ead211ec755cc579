"""Every benchmark runs on tiny inputs, passes its own checks and prints full tables."""

import contextlib
import sys
from dataclasses import replace
from importlib import import_module

import pytest
from click.testing import CliRunner

from benchmarks.__main__ import CASES, main
from benchmarks.harness import Bench
from benchmarks.harness.bench import SKYSIFT_COMMAND
from benchmarks.harness.inputs import Inputs
from skysift.study import learning_curve, methods
from tests.cli.commands import run_command
from tests.review.serving import find_chromium


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return Inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def bench(inputs, tmp_path, monkeypatch):
    """A quick `Bench` that runs skysift's commands in this process, unless they need another environment."""
    run_process = Bench._run_process

    def run_in_process(self, arguments, env):
        prefix_length = len(SKYSIFT_COMMAND)
        if env or arguments[:prefix_length] != SKYSIFT_COMMAND:
            return run_process(self, arguments, env)
        with contextlib.chdir(self.scratch):
            return 0.0, 0.0, run_command(*arguments[prefix_length:])

    monkeypatch.setattr(Bench, "_run_process", run_in_process)
    monkeypatch.setattr(methods, "_SUBSAMPLE_COUNT", 1)
    monkeypatch.setattr(learning_curve, "_REPEAT_COUNT", 1)
    return Bench(quick=True, inputs=inputs, scratch=tmp_path, data=None, pybdsf=None)


@pytest.mark.parametrize("case", CASES)
def test_a_case_yields_full_tables(case, bench, request):
    if case == "page" and not find_chromium():
        pytest.skip("needs Chromium")
    if case == "reranking":
        bench = replace(bench, data=request.getfixturevalue("data"))
    tables = list(import_module(f"benchmarks.{case}").run_benchmark(bench))
    assert tables
    for table in tables:
        assert {len(row) for row in table.rows} == {len(table.columns)}, table.title


def test_a_command_reports_its_cpu_time_and_memory(bench):
    program = "import time; data = b'x' * 100_000_000; time.sleep(0.1); print('done')"
    usage = bench.time_command(sys.executable, "-c", program)
    assert usage.output == "done\n"
    assert usage.cpu_seconds > 0
    assert 100 < usage.peak_mb < 200 or sys.platform != "linux"


def test_a_case_prints_its_table_with_the_versions():
    result = CliRunner().invoke(main, ["--quick", "kernel"])
    assert result.exit_code == 0, result.output
    assert "numba" in result.output
    assert "| simulated, 10 frames |" in result.output


def test_no_time_is_printed_for_a_wrong_result(monkeypatch):
    monkeypatch.setattr("benchmarks.kernel.score_with_recipe", lambda frame: 0)
    result = CliRunner().invoke(main, ["--quick", "kernel"])
    assert result.exit_code == 1
    assert "byte counts" in result.output
    assert "|" not in result.output
