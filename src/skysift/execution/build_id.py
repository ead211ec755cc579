"""An identifier of the installed code, so that results of different code are never mixed."""

import hashlib
from pathlib import Path

from skysift import __version__


def _hash_package_source() -> str:
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(root.rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:8]


#: The version alone is not enough: installations from different commits share it.
BUILD_ID = f"{__version__}+{_hash_package_source()}"
