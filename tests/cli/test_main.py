import subprocess
import sys

import pytest

from skysift.cli.main import COMMANDS
from tests.cli.commands import run_command
from tests.search.skies import make_sky, save_hdu


def run_and_list_modules(*arguments):
    code = (
        "import sys; from skysift.cli.main import main; main(standalone_mode=False);"
        "print(*sys.modules, file=sys.stderr)"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    )
    return result.stdout, set(result.stderr.split())


def test_help_lists_every_command_and_loads_no_heavy_library():
    text, modules = run_and_list_modules("--help")
    assert all(f"  {command.name} " in text for command in COMMANDS)
    assert not modules & {"numpy", "astropy", "numba", "rich", "msgspec"}


def test_a_scan_loads_no_library_that_it_does_not_need(tmp_path):
    _, modules = run_and_list_modules(
        "scan", save_hdu(make_sky().hdu(), tmp_path / "a.fits"), "-o", tmp_path / "run"
    )
    assert "numba" in modules
    assert not modules & {"matplotlib", "scipy.stats", "sklearn", "flask", "pandas", "distributed"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sift"], "No such command"),
        (["scan", "a.fits"], "Missing option '-o'"),
        (["scan", "a.fits", "-o", "run", "--beam", "wide"], "cannot understand the beam"),
        (["scan", "a.fits", "-o", "run", "--cut", "most"], "top:10%"),
        (["scan", "a.fits", "-o", "run", "--workers", "0"], "--workers"),
        (["scan", "a.fits", "-o", "run", "--window", "0"], "window"),
        (
            ["scan", "a.fits", "-o", "run", "--window", "7", "--measure", "structure"],
            "choose the gzip measure",
        ),
        (["score", "a.fits", "-o", "run", "--ra-column", "x"], "need --catalog"),
    ],
)
def test_bad_usage_exits_2_and_writes_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in run_command(*arguments, exit_code=2)
    assert not list(tmp_path.iterdir())
