"""An unusable or changing input is skipped with its reason. A programming error ends the search."""

import os
import re
import subprocess
import sys

import pytest

import skysift
from skysift.measures.gzip import GzipMeasure
from skysift.search import tasks
from skysift.simulate.sky import simulate_sky
from tests.search.skies import assert_same_table, save_hdu

FAULTY_MEASURE_SCRIPT = """
from skysift.cli.main import main
from skysift.measures.gzip import GzipMeasure
merge_tiles = GzipMeasure.merge_tiles
GzipMeasure.merge_tiles = lambda self, tiles, shape, targets: (
    merge_tiles(self, tiles, shape, targets) if shape[0] == 200 else int("fault")
)
main()
"""


def make_hdu(side, seed):
    return simulate_sky((side, side), seed=seed, n_complex=1, centre=(10 * seed, 0)).hdu()


@pytest.fixture
def paths(tmp_path):
    """Two images, of which the second has 256 rows."""
    return [save_hdu(make_hdu(side, seed), tmp_path / f"{seed}.fits") for seed, side in enumerate((200, 256))]


def call_before_step(monkeypatch, step, action):
    """Call ``action`` once, before the measure first runs ``step`` on the second image."""
    owner = tasks if step == "build_image_model" else GzipMeasure
    original, pending = getattr(owner, step), [action]

    def run_step(*args):
        shape = args[0].shape if owner is tasks else args[2]
        if shape[0] == 256 and pending:
            pending.pop()()
        return original(*args)

    monkeypatch.setattr(owner, step, run_step)


@pytest.mark.parametrize("search", [skysift.scan, skysift.score])
@pytest.mark.parametrize("step", ["build_image_model", "process_tile", "merge_tiles"])
@pytest.mark.parametrize("error_type", [ValueError, IndexError])
def test_a_programming_error_is_raised_and_names_the_image(paths, monkeypatch, search, step, error_type):
    def raise_error():
        raise error_type("a fault in the measure")

    call_before_step(monkeypatch, step, raise_error)
    with pytest.raises(error_type, match=r"(?s)a fault in the measure.*internal error.*1\.fits") as raised:
        search(paths, measure="gzip")
    assert raised.type is error_type


def test_the_command_exits_1_with_the_traceback_and_keeps_its_checkpoints(paths, tmp_path):
    arguments = ["scan", *paths, "--measure", "gzip", "-o", tmp_path / "run"]
    command = [sys.executable, "-c", FAULTY_MEASURE_SCRIPT, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "Traceback" in result.stderr
    assert f"internal error in skysift, raised while processing {paths[1]}" in result.stderr
    assert not (tmp_path / "run" / "run.json").exists()
    assert len(list((tmp_path / "run").rglob("*.npz"))) == 1


def replace_file(path):
    save_hdu(make_hdu(256, seed=7), path.with_name("new")).replace(path)


def rewrite_with_the_old_time(path):
    status = path.stat()
    path.write_bytes(save_hdu(make_hdu(256, seed=7), path.with_name("new")).read_bytes())
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("search", [skysift.scan, skysift.score])
@pytest.mark.parametrize(
    "change", [replace_file, rewrite_with_the_old_time, os.unlink, lambda path: os.truncate(path, 20_000)]
)
def test_an_image_that_changes_during_the_search_is_skipped(paths, monkeypatch, caplog, search, change):
    expected = search(paths[0], measure="gzip")
    call_before_step(monkeypatch, "process_tile", lambda: change(paths[1]))
    table = search(paths, measure="gzip", tile_size=64, workers=1)
    assert_same_table(table[table["complexity"] >= 0], expected)
    (message,) = caplog.messages
    assert re.match(
        rf"skipped {re.escape(str(paths[1]))}: .*(replaced, truncated or modified|no such file)", message
    )


def test_an_image_whose_noise_map_changes_during_the_search_is_skipped(paths, monkeypatch, caplog):
    noise_maps = [save_hdu(make_hdu(side, 3), paths[0].with_name(f"{side}.rms")) for side in (200, 256)]
    call_before_step(monkeypatch, "merge_tiles", lambda: replace_file(noise_maps[1]))
    assert set(skysift.scan(paths, measure="gzip", noise_map=noise_maps)["file"]) == {str(paths[0])}
    assert re.search(rf"skipped .*1\.fits: {re.escape(str(noise_maps[1]))}: .*replaced", caplog.text)
