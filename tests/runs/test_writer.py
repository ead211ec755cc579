"""Locking and durability of a run directory, on file systems that lack ``flock`` or directory syncs."""

import errno
import os
import stat
import subprocess
import sys

import pytest

from skysift.errors import SkysiftError
from skysift.io.atomic import write_atomically
from skysift.runs.folder import open_run
from skysift.runs.writer import lock_output_directory
from tests.cli.commands import read_files, run_command
from tests.search.skies import make_sky, save_hdu

fcntl = pytest.importorskip("fcntl")

DIE_WITH_LOCK_SCRIPT = """
import errno, fcntl, os, sys
from pathlib import Path
def refuse_lock(*args):
    raise OSError(errno.ENOLCK, "No locks available")
fcntl.flock = refuse_lock
from skysift.io.locking import hold_lock
with hold_lock(Path(sys.argv[1], ".skysift.lock")):
    os._exit(0)
"""


def make_failing_call(code):
    def raise_error(*args):
        raise OSError(code, os.strerror(code))

    return raise_error


@pytest.fixture
def scan_arguments(tmp_path):
    return [
        "scan",
        save_hdu(make_sky().hdu(), tmp_path / "sky.fits"),
        "--measure",
        "gzip",
        "-o",
        tmp_path / "run",
    ]


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_a_run_is_written_and_still_locked(code, scan_arguments, tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", make_failing_call(code))
    with lock_output_directory(tmp_path / "run", overwrite=False):
        assert "another skysift command is writing" in run_command(*scan_arguments, exit_code=1)
    assert not (tmp_path / "run").exists()
    run_command(*scan_arguments)
    assert len(open_run(tmp_path / "run").table) > 0
    assert not [name for name in read_files(tmp_path / "run") if name.startswith(".")]


def test_without_flock_the_lock_of_a_dead_process_is_reclaimed(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-c", DIE_WITH_LOCK_SCRIPT, tmp_path], check=True)
    assert (tmp_path / ".skysift.lock.pid").exists()
    monkeypatch.setattr(fcntl, "flock", make_failing_call(errno.ENOLCK))
    with (
        lock_output_directory(tmp_path, overwrite=False),
        pytest.raises(SkysiftError, match=r"delete .*\.skysift\.lock\.pid"),
        lock_output_directory(tmp_path, overwrite=False),
    ):
        pass


def test_every_rename_is_followed_by_a_sync_of_its_directory(scan_arguments, tmp_path, monkeypatch):
    run_command(*scan_arguments)
    unsynced, renamed_names, fsync = set(), [], os.fsync

    def track_renames(rename):
        def rename_file(source, destination):
            if destination == tmp_path / "run" / "run.json":
                assert not unsynced, "run.json could reach the disk before the files that it describes"
            rename(source, destination)
            unsynced.add(destination.parent.stat().st_ino)
            renamed_names.append(destination.name)

        return rename_file

    def track_sync(descriptor):
        fsync(descriptor)
        unsynced.discard(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "rename", track_renames(os.rename))
    monkeypatch.setattr(os, "replace", track_renames(os.replace))
    monkeypatch.setattr(os, "fsync", track_sync)
    run_command(*scan_arguments, "--overwrite")
    assert renamed_names[-6:-4] == ["sky.complexity.fits", "sky.segmentation.fits"]
    assert renamed_names[-4:] == ["candidates.fits", "objects.fits", "review.html", "run.json"]
    assert not unsynced


@pytest.mark.parametrize("refused_call", ["open", "fsync"])
def test_a_file_is_written_where_a_directory_cannot_be_opened_or_synced(refused_call, tmp_path, monkeypatch):
    fsync = os.fsync

    def sync_files_only(descriptor):
        is_directory = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        (make_failing_call(errno.EINVAL) if is_directory else fsync)(descriptor)

    with monkeypatch.context() as patch:
        # EACCES from opening a directory is the behaviour of Windows.
        patch.setattr(
            os, refused_call, make_failing_call(errno.EACCES) if refused_call == "open" else sync_files_only
        )
        with write_atomically(tmp_path / "table.csv") as temporary:
            temporary.write_text("complete")
    assert (tmp_path / "table.csv").read_text() == "complete"
