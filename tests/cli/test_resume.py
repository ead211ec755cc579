"""A command that is stopped, in any way, continues to the same table when it is given again."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from itertools import count

import pytest

from skysift.errors import SkysiftError
from skysift.runs.checkpoints import DiskCheckpointStore
from skysift.runs.folder import WORK_DIRECTORY, open_run
from skysift.runs.writer import lock_output_directory
from skysift.search import tasks
from skysift.search.cutouts import batch as cutout_batch
from skysift.search.cutouts import runner as cutout_runner
from skysift.simulate.sky import simulate_sky
from tests.cli.commands import read_files, run_command
from tests.search.skies import EACH_MEASURE, assert_same_table, save_hdu

SIGNAL_AFTER_TWO_SCRIPT = """
import os, sys
from skysift.cli.main import main
from skysift.runs.checkpoints import DiskCheckpointStore
number = int(sys.argv.pop(1))
DiskCheckpointStore.report_progress = lambda self, done, total: done == 2 and os.kill(os.getpid(), number)
main()
"""


def make_mosaic(number, seed=0):
    return simulate_sky((320, 320), seed=number + seed, n_complex=2, centre=(10 * number, 0)).hdu()


@pytest.fixture
def survey(tmp_path):
    for number in range(3):
        save_hdu(make_mosaic(number), tmp_path / "survey" / f"{number}.fits")
    return tmp_path / "survey"


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def tiles_read(monkeypatch):
    """The name of the mosaic of each tile that is read."""
    names, reduce_tile = [], tasks.reduce_tile
    monkeypatch.setattr(
        tasks,
        "reduce_tile",
        lambda task, *rest: names.append(task.image.path.name) or reduce_tile(task, *rest),
    )
    return names


def interrupt_command(arguments, run, at):
    def report_progress(self, done, total):
        if done >= at:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DiskCheckpointStore, "report_progress", report_progress)
        assert "same command again" in run_command(*arguments, "-o", run, exit_code=130)


def assert_equals_uninterrupted_run(arguments, run):
    run_command(*arguments, "-o", run.with_name("uninterrupted"))
    assert_same_table(open_run(run).table, open_run(run.with_name("uninterrupted")).table)
    resumed, uninterrupted = read_files(run), read_files(run.with_name("uninterrupted"))
    assert sorted(resumed) == sorted(uninterrupted)
    assert all(resumed[name] == uninterrupted[name] for name in resumed if name.endswith(".fits"))


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signalled_process_resumes_from_its_finished_mosaics(number, exit_code, survey, run, tiles_read):
    arguments = ["scan", survey, "--measure", "gzip"]
    command = [sys.executable, "-c", SIGNAL_AFTER_TWO_SCRIPT, str(number.value), *arguments, "-o", run]
    stopped = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (stopped.returncode, "Traceback" in stopped.stderr) == (exit_code, False)
    with pytest.raises(SkysiftError, match="not finished"):
        open_run(run)
    assert "Resumed" in run_command(*arguments, "-o", run)
    assert tiles_read == ["2.fits"]
    assert_equals_uninterrupted_run(arguments, run)


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_a_large_mosaic_resumes_from_its_finished_tiles(measure, survey, run, tiles_read):
    arguments = ["scan", survey / "0.fits", "--measure", measure, "--tile-size", 64]
    interrupt_command(arguments, run, at=20 / 26)
    tiles_read.clear()
    run_command(*arguments, "-o", run)
    assert len(tiles_read) == 5
    assert_equals_uninterrupted_run(arguments, run)


def test_cutouts_resume_and_their_failures_are_retried(tmp_path, run, monkeypatch):
    for number in range(6):
        save_hdu(
            simulate_sky((64, 64), seed=number, n_points=2).hdu(), tmp_path / "cutouts" / f"{number}.fits"
        )
    arguments, steps, scored = (
        ["score", tmp_path / "cutouts", "--measure", "gzip"],
        cutout_batch._score_cutout,
        [],
    )

    def fail_on_second_file(item, *rest):
        if item.file.endswith("1.fits"):
            raise OSError("the disk is away")
        yield from steps(item, *rest)

    monkeypatch.setattr(cutout_runner, "BATCH_COUNT", 6)
    monkeypatch.setattr(cutout_batch, "_score_cutout", fail_on_second_file)
    interrupt_command(arguments, run, at=4)
    monkeypatch.setattr(
        cutout_batch, "_score_cutout", lambda item, *rest: scored.append(item.file[-6:]) or steps(item, *rest)
    )
    run_command(*arguments, "-o", run)
    assert sorted(scored) == ["1.fits", "4.fits", "5.fits"]
    assert_equals_uninterrupted_run(arguments, run)


def test_a_changed_input_is_detected_even_with_its_old_size_and_time(survey, run, tiles_read):
    arguments = ["scan", survey, "--measure", "gzip"]
    interrupt_command(arguments, run, at=2)
    before = (survey / "0.fits").stat()
    os.utime(save_hdu(make_mosaic(0, seed=7), survey / "0.fits"), ns=(before.st_atime_ns, before.st_mtime_ns))
    tiles_read.clear()
    assert "changed since the interrupted run" in run_command(*arguments, "-o", run)
    assert sorted(tiles_read) == ["0.fits", "2.fits"]
    assert_equals_uninterrupted_run(arguments, run)


@pytest.mark.parametrize("change", [["--window", 5], ["--beam", "9px"]])
def test_changed_settings_are_never_mixed_in(change, survey, run):
    arguments = ["scan", survey, "--measure", "gzip"]
    interrupt_command(arguments, run, at=2)
    output = run_command(*arguments, *change, "-o", run)
    assert "changed since the interrupted run" in output
    assert "Resumed" not in output
    assert_equals_uninterrupted_run([*arguments, *change], run)


def test_a_changed_catalogue_is_never_mixed_in(survey, run, tmp_path):
    rows = tmp_path / "rows.csv"
    arguments = ["score", survey, "--catalog", rows, "--measure", "gzip"]
    rows.write_text("ra,dec\n0.01,0\n10,0.01\n20,0\n")
    interrupt_command(arguments, run, at=2)
    rows.write_text("ra,dec\n20,0\n10,0.03\n0.01,0\n")
    assert "reusing 1 checkpoint" in run_command(*arguments, "-o", run)
    assert_equals_uninterrupted_run(arguments, run)


def test_checkpoints_that_are_truncated_or_missing_are_recomputed(survey, run):
    arguments = ["scan", survey, "--measure", "gzip"]
    interrupt_command(arguments, run, at=3)
    truncated = next((run / WORK_DIRECTORY).rglob("*.npz"))
    truncated.write_bytes(truncated.read_bytes()[:-40])
    for path in (run / WORK_DIRECTORY).rglob("*.map"):
        if not truncated.name.startswith(path.stem):
            path.unlink()
            break
    run_command(*arguments, "-o", run)
    assert_equals_uninterrupted_run(arguments, run)


def fail_on_call(patch, module, name, number):
    calls, function = count(), getattr(module, name)

    def raise_disk_full(*args):
        if next(calls) == number:
            raise OSError(errno.ENOSPC, "No space left on device")
        return function(*args)

    patch.setattr(module, name, raise_disk_full)


@pytest.mark.parametrize("file_number", [0, 1, 2, 4, 6, 9])
def test_a_full_disk_at_any_file_leaves_the_old_run_intact(file_number, survey, run):
    """Each of the five files is synced, and then its directory."""
    run_command("scan", survey / "2.fits", "--window", 5, "-o", run)
    old = read_files(run)
    arguments = ["scan", survey / "0.fits", survey / "1.fits", "--measure", "gzip", "--overwrite"]
    with pytest.MonkeyPatch.context() as patch:
        fail_on_call(patch, os, "fsync", file_number)
        output = run_command(*arguments, "-o", run, exit_code=1)
    assert output.splitlines()[-1].startswith(f"Error: {run}")
    assert output.endswith("No space left on device\n")
    assert {
        name: content for name, content in read_files(run).items() if not name.startswith(WORK_DIRECTORY)
    } == old
    assert ("Resumed" in run_command(*arguments, "-o", run)) == (file_number > 1)
    assert_equals_uninterrupted_run(arguments, run)


@pytest.mark.parametrize("file_number", [0, 2])
def test_a_stop_while_files_are_replaced_never_opens_as_a_mixture(file_number, survey, run):
    run_command("scan", survey / "2.fits", "--measure", "gzip", "-o", run)
    arguments = ["scan", survey / "0.fits", "--measure", "gzip", "--overwrite"]
    with pytest.MonkeyPatch.context() as patch:
        fail_on_call(patch, shutil, "move", file_number)
        run_command(*arguments, "-o", run, exit_code=1)
    with pytest.raises(SkysiftError, match="not finished"):
        open_run(run)
    run_command(*arguments, "-o", run)
    assert_equals_uninterrupted_run(arguments, run)


def test_a_second_command_on_a_locked_directory_is_refused_and_changes_nothing(survey, run):
    command = [
        sys.executable,
        "-c",
        "from skysift.cli.main import main; main()",
        "scan",
        survey,
        "--measure",
        "gzip",
        "-o",
        run,
    ]
    with lock_output_directory(run, overwrite=False):
        (run / WORK_DIRECTORY / "new").mkdir(parents=True)
        (run / WORK_DIRECTORY / "new" / "part").touch()
        before = read_files(run)
        second = subprocess.run([*command, "--overwrite"], capture_output=True, text=True, check=False)
        assert read_files(run) == before
    assert second.returncode == 1
    assert "another skysift command is writing" in second.stderr
