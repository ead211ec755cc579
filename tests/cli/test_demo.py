import re

import pytest
from astropy.table import Table

from skysift.runs.folder import open_run
from skysift.runs.labels import LabelBook
from tests.cli.commands import read_files, run_command


def test_demo_finds_its_injected_sources_and_keeps_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = run_command("demo")
    found, injected = map(int, re.search(r"Found (\d+) of (\d+) planted", output).groups())
    assert re.search("Of the 5 rings and bent tails among them, [45] are in the top 5 by novelty", output)
    assert output.count("  novelty ") == 5
    run, truth = open_run("skysift-demo"), Table.read("skysift-demo/truth.csv")
    assert injected == (truth["kind"] != "point").sum()
    assert 0.9 * injected <= found <= run.table["is_complex"].sum() <= 1.2 * injected
    assert (run.path / "review.html").exists()

    LabelBook(run).update(run.table["name"][0], label="interesting")
    before = read_files(run.path)
    assert "--overwrite" in run_command("demo", exit_code=1)
    assert read_files(run.path) == before
    run_command("demo", "--overwrite", "--measure", "gzip")
    assert [entry.label for entry in LabelBook(open_run(run.path)).entries().values()] == ["interesting"]


@pytest.mark.parametrize("name", ["sky.fits", "truth.csv"])
def test_demo_never_replaces_a_users_file(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert "not the demo's" in run_command("demo", "-o", tmp_path, "--overwrite", exit_code=1)
    assert read_files(tmp_path) == {name: b"mine"}
