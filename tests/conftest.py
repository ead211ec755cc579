import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would the commands that tests start and then interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The directory of real images beside the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs ../shared/data")
    return directory


@pytest.fixture(scope="session")
def verify_fits():
    """A function that asserts that fitsverify finds no error in a file, and by default no warning."""
    if shutil.which("fitsverify") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs fitsverify")

    def verify_file(path, *, allow_warnings=False):
        # A relative name, since fitsverify limits the length of the path that it is given.
        command = ["fitsverify", *(["-e"] if allow_warnings else []), Path(path).name]
        result = subprocess.run(
            command, cwd=Path(path).parent, capture_output=True, errors="replace", check=False
        )
        assert result.returncode == 0, result.stdout + result.stderr

    return verify_file
