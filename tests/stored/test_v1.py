"""Files of format version 1 open whole. Never regenerate ``v1``: it stands for what users have on disk.

It holds a simulated ring and jet, their scan and labels, and a study of simulated cutouts.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from regions import Regions

import skysift
from skysift.review.figures import serialise_thumbnails
from skysift.review.serialisation import serialise_candidate
from skysift.runs.folder import open_run
from skysift.runs.labels import Entry, LabelBook
from skysift.runs.maps import read_map
from tests.cli import commands

RING, JET = "J100004.8+300000", "J095955.2+300003"
LABELS = {
    RING: Entry("interesting", ("ring", "follow up"), '=1+1, "quoted", 3σ\nsecond line'),
    JET: Entry("complex", source="zooniverse", votes="complex 4, simple 1"),
}
NUMBERS = {
    "rank": ([1, 2], None),
    "x": ([24.773922, 93.419828], "pix"),
    "y": ([36.019413, 37.474772], "pix"),
    "ra": ([150.020049, 149.980416], "deg"),
    "dec": ([30.000258, 30.000986], "deg"),
    "size": ([31.631448, 24.681914], "pix"),
    "size_arcsec": ([56.936607, 44.427444], "arcsec"),
    "complexity": ([63.982060, 9.317838], "bit"),
    "snr": ([26.599480, 20.824932], None),
    "flags": ([0, 0], None),
}


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("v1"), tmp_path / "v1"))


def test_the_table_keeps_every_value_and_unit():
    table = open_run("run").table
    assert list(table["name"]) == [RING, JET]
    assert list(table["file"]) == ["/data/radio/sky.fits.gz"] * 2
    assert list(table["is_complex"]) == [True, True]
    for name, (values, unit) in NUMBERS.items():
        assert list(table[name]) == pytest.approx(values, abs=1e-6), name
        assert table[name].unit == unit


def test_the_record_can_repeat_the_search():
    run = open_run("run")
    (image,) = run.record["images"]
    assert image["beam_pix"] == [3, 3, 0]
    assert run.record["cut"].startswith("2.5 bits or more")
    again = skysift.scan(run.list_input_files(), **run.settings)
    assert again["x"][0] == pytest.approx(run.table["x"][0], abs=3)


def test_the_image_and_its_map_are_found_and_drawn():
    run = open_run("run")
    stored = read_map(run.path / run.record["images"][0]["map"])
    np.testing.assert_array_equal(stored.values, fits.getdata("run/maps/sky.complexity.fits"))
    view = run.make_stamp_reader().read_stamp(run.table[0])
    assert np.nanmax(view.pixels) > 20 * view.noise
    assert np.nanmax(view.bits) > 0


def test_labels_keep_every_field_through_a_save():
    book = LabelBook(open_run("run"))
    assert (book.entries(), book.unmatched()) == (LABELS, [])
    book.update(RING, label="simple")
    book.update(RING, label="interesting")
    assert LabelBook(open_run("run")).entries() == LABELS


def test_labels_are_exported():
    commands.run_command("export", "run", "-o", "out.csv")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["name"]: row["label"] for row in csv.DictReader(file)} == {
            RING: "interesting",
            JET: "complex",
        }


def test_labels_carry_over_to_a_rescan():
    commands.run_command("scan", "sky.fits.gz", "-o", "run", "--overwrite")
    run = open_run("run")
    book = LabelBook(run)
    assert run.metadata.format_version > 1
    assert [book.entries()[name] for name in run.table["name"][:2]] == list(LABELS.values())
    assert book.unmatched() == []


def test_cards_and_regions_need_no_outlines():
    run = open_run("run")
    assert serialise_candidate(run, run.table[0])["flux"] is None
    thumbnails = serialise_thumbnails(run.make_stamp_reader(), run.table[0])
    assert (thumbnails["outline"], thumbnails["sky"]["url"][:10]) == ("", "data:image")
    commands.run_command("export", "run", "-o", "out.reg")
    diameters = [2 * region.radius.to_value("arcsec") for region in Regions.read("out.reg")]
    assert diameters == pytest.approx(NUMBERS["size_arcsec"][0], abs=1e-4)


@pytest.mark.parametrize("arguments", ["-o a.csv --objects", "-o a.csv --components", "-o a.moc"])
def test_exports_of_objects_name_the_format_version(arguments):
    assert "format version 1" in commands.run_command("export", "run", *arguments.split(), exit_code=1)


def test_the_calibration_sets_a_search():
    commands.run_command("scan", "sky.fits.gz", "--calibration", "study", "-o", "calibrated")
    settings = json.loads(Path("calibrated/run.json").read_text(encoding="utf-8"))["settings"]
    assert [settings[key] for key in ("measure", "window", "percentile", "crop")] == ["gzip", 6, 85, 48]
