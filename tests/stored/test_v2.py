"""Files of format version 2 open whole. Never regenerate ``v2``: it stands for what users have on disk.

It holds a scan of a simulated ring and jet, a match, and the labels of two authors, one of whom joined them.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table

from skysift.runs.folder import open_run
from skysift.runs.labels import LabelBook
from tests.cli.commands import run_command

RING, JET = "J100004.8+300001", "J095955.1+300001"
NUMBERS = {
    "complexity": ([83.46193, 8.752920], "bit"),
    "size_arcsec": ([40.47082, 31.76502], "arcsec"),
    "position_angle": ([106.4493, 54.41526], "deg"),
    "flux": ([0.07433787, 0.01518378], "Jy"),
    "flux_error": ([0.002005435, 0.001102897], "Jy"),
    "object_id": ([1, 2], None),
    "component_count": ([2, 1], None),
}


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("v2"), tmp_path / "v2"))


def test_the_table_keeps_every_value_and_unit():
    table = open_run("run").table
    assert list(table["name"]) == [RING, JET]
    for name, (values, unit) in NUMBERS.items():
        assert list(table[name]) == pytest.approx(values, rel=1e-6), name
        assert table[name].unit == unit


def test_the_outlines_and_components_agree_with_the_table_and_the_map():
    run = open_run("run")
    segmentation = fits.getdata("run/maps/sky.segmentation.fits")
    for row in run.table:
        runs, components = (
            run.objects.get_outline(row["object_id"]),
            run.objects.get_components(row["object_id"]),
        )
        assert (
            (runs["x_max"] + 1 - runs["x_min"]).sum()
            == np.count_nonzero(segmentation == row["object_id"])
            > 0
        )
        assert components["flux"].sum() == pytest.approx(row["flux"], rel=1e-5)


def test_each_author_keeps_their_entry():
    entries = LabelBook(open_run("run")).get_annotations()[RING].entries
    assert {author: entry.label for author, entry in entries.items()} == {
        "alice": "interesting",
        "bob": "complex",
    }
    assert (entries["alice"].tags, entries["alice"].note) == (("ring",), "=1+1, 3σ")


def test_an_export_applies_the_join_and_lists_the_match():
    run_command("export", "run", "-o", "out.ecsv")
    (row,) = Table.read("out.ecsv")
    assert (row["name"], row["hosts_name"], row["decision"]) == (RING, "host-1", f"joined {RING} + {JET}")
    assert row["flux"] == pytest.approx(sum(NUMBERS["flux"][0]), rel=0.05)
