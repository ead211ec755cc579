"""Matching a run with catalogues, and the matches in its exports."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table

import skysift
from skysift.errors import SkysiftError
from skysift.runs.crossmatch.matching import find_matches
from skysift.runs.crossmatch.storage import read_matches
from skysift.runs.exports.choice import choose
from skysift.runs.exports.files import FORMATS, write_file
from skysift.runs.folder import open_run
from skysift.simulate.sky import simulate_sky
from tests.cli.commands import run_command as run_command
from tests.search.skies import crop_sky, save_hdu, to_sky_positions

STORED = Path(__file__).parents[1] / "stored" / "v1"
#: A ring, a diagonal double, and a double whose core is 6 pixels from the midpoint of its lobes.
CENTRES = {"ring": (100, 100), "double": (380, 120), "triple": (240, 380)}
FORMULA_TEXT = '=cmd|"<b>Süd'


@pytest.fixture(scope="module")
def sky():
    sky, (y, x) = simulate_sky((500, 500), seed=3), np.indices((500, 500))
    blobs = [(371, 111, 6), (389, 129, 6), (215, 380, 6), (265, 380, 6), (246, 380, 1.8)]
    emission = sum(40 * np.exp(-((np.hypot(x - x0, y - y0) / width) ** 2)) for x0, y0, width in blobs)
    emission += 15 * np.exp(-(((np.hypot(x - 100, y - 100) - 20) / 2.5) ** 2))
    sky.pixels[:] += sky.pixels.std() * emission
    return sky


@pytest.fixture(scope="module")
def scanned_directory(sky, tmp_path_factory):
    directory = tmp_path_factory.mktemp("match")
    run_command("scan", save_hdu(sky.hdu(), directory / "sky.fits"), "-o", directory / "run")
    return directory / "run"


@pytest.fixture
def run(scanned_directory, tmp_path):
    return open_run(shutil.copytree(scanned_directory, tmp_path / "run"))


def make_catalogue(sky, pixels_by_name):
    return Table(
        {"name": list(pixels_by_name), **to_sky_positions(sky, *np.transpose(list(pixels_by_name.values())))}
    )


def get_candidate(run, kind):
    x, y = CENTRES[kind]
    return run.table["name"][np.hypot(run.table["x"] - x, run.table["y"] - y).argmin()]


def test_rows_in_the_outline_or_between_the_lobes_match_best_first(run, sky):
    rows = {"rim": (120, 100), "centre": (101, 100), "outside": (100, 135)}
    rows |= {"lobe": (371, 111), "between": (381, 121), "beside": (394, 106)}
    rows |= {"midpoint": (240, 381), "core": (246, 380)}
    table = skysift.match(run, make_catalogue(sky, rows))
    names = {kind: table["name"][table["candidate"] == get_candidate(run, kind)].tolist() for kind in CENTRES}
    assert names == {"ring": ["centre", "rim"], "double": ["between", "lobe"], "triple": ["core", "midpoint"]}
    assert table["match_rank"].tolist() == [1, 2] * 3
    assert (table["chance"][::2] < table["chance"][1::2]).all()
    assert table["separation"][table["name"] == "rim"][0] == pytest.approx(20 * 1.8, abs=3)


def test_the_chance_is_how_often_a_random_catalogue_matches_as_well(run, sky):
    rng, chances = np.random.default_rng(0), []
    for _ in range(200):
        records, _ = find_matches(run, *to_sky_positions(sky, *rng.uniform(0, 500, (2, 600))).values())
        chances += [records["chance"][records["candidate_index"] == index].min(initial=1) for index in (0, 1)]
    for level in (0.2, 0.5):
        assert np.mean(np.array(chances) < level) == pytest.approx(level, abs=0.07)


def test_several_catalogues_filter_an_export(run, sky):
    make_catalogue(sky, {"A": CENTRES["ring"]}).write(known := run.path.parent / "Known objects.csv")
    assert "Matched 1 of" in run_command("match", run.path, known)
    skysift.match(run.path, make_catalogue(sky, {"B": CENTRES["double"]}), name="WISE")
    assert list(read_matches(run).catalogues) == ["known_objects", "wise"]
    for options, kinds in {
        ("--matched",): ["ring", "double"],
        ("--unmatched",): ["triple"],
        ("--unmatched", "--match-name", "WISE"): ["ring", "triple"],
    }.items():
        run_command("export", run.path, "-o", run.path / "out.ecsv", "--overwrite", "--selected", *options)
        assert set(Table.read(run.path / "out.ecsv")["name"]) == {get_candidate(run, kind) for kind in kinds}
    with pytest.raises(SkysiftError, match="it has: known_objects, wise"):
        choose(run, matched=True, match_names=["sdss"])


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_carries_the_best_match(run, sky, suffix, verify_fits):
    catalogue = make_catalogue(sky, {FORMULA_TEXT: CENTRES["ring"], "b": CENTRES["double"]})
    catalogue["z"], catalogue["count"], catalogue["is_agn"] = (
        [0.25, 0.5],
        MaskedColumn([7, 8], mask=[0, 1]),
        True,
    )
    skysift.match(run, catalogue, name="cat")
    skysift.match(run, to_sky_positions(sky, [-900], [0]), name="empty")
    verify_fits(run.path / "matches" / "cat.fits")
    table = choose(run)
    write_file(run, table, path := run.path / f"out{suffix}")
    (row,) = table[table["name"] == get_candidate(run, "ring")]
    assert (row["cat_name"], row["cat_count"], row["cat_z"], row["cat_input_count"]) == (
        FORMULA_TEXT,
        1,
        0.25,
        7,
    )
    assert (table["cat_name"] != "").sum() == np.isfinite(table["cat_chance"]).sum() == 2
    assert not table["empty_count"].any()
    if suffix == ".csv":
        cells = [row["cat_name"] for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines())]
        assert f"'{FORMULA_TEXT}" in cells


def test_matches_of_an_earlier_search_are_reported_and_never_used(run, sky, tmp_path):
    skysift.match(run, make_catalogue(sky, {"A": CENTRES["ring"]}), name="known")
    assert "earlier search" not in run_command("scan", run.table["file"][0], "-o", run.path, "--overwrite")
    assert len(choose(open_run(run.path), matched=True)) == 1
    mosaic = save_hdu(crop_sky(sky, columns=slice(200, None)), tmp_path / "part.fits")
    assert "known.fits was made for an earlier search" in run_command(
        "scan", mosaic, "-o", run.path, "--overwrite"
    )
    assert "earlier search" in run_command("export", run.path, "-o", tmp_path / "out.csv")
    assert "known_" not in (tmp_path / "out.csv").read_text()
    assert "earlier search" in run_command(
        "export", run.path, "-o", tmp_path / "new.csv", "--unmatched", exit_code=1
    )


def test_a_default_name_does_not_replace_another_catalogue(run, sky, tmp_path):
    for directory in ("a", "b"):
        (tmp_path / directory).mkdir()
        make_catalogue(sky, {directory: CENTRES["ring"]}).write(tmp_path / directory / "2mass.csv")
    for _ in range(2):
        skysift.match(run, tmp_path / "a" / "2mass.csv")
    assert "--name cat_2mass" in run_command("match", run.path, tmp_path / "b" / "2mass.csv", exit_code=1)


@pytest.mark.parametrize("name", ["../candidates", "", "a b", "x" * 25, "con"])
def test_an_unusable_name_is_refused(run, sky, name):
    with pytest.raises(SkysiftError, match="`name` must be"):
        skysift.match(run, to_sky_positions(sky, [1], [1]), name=name)


def test_a_filter_needs_matches(run):
    with pytest.raises(SkysiftError, match="no matches"):
        choose(run, matched=False)


def test_rows_of_a_catalogue_run_share_their_object_and_others_use_the_beam(sky, tmp_path):
    rows = make_catalogue(sky, {"east": (371, 111), "west": (389, 129), "blank": (60, 440), "far": (-900, 0)})
    rows.write(tmp_path / "rows.csv")
    run_command(
        "score",
        save_hdu(sky.hdu(), tmp_path / "sky.fits"),
        "--catalog",
        tmp_path / "rows.csv",
        "-o",
        tmp_path / "run",
    )
    (tmp_path / "sky.fits").unlink()
    catalogue = make_catalogue(
        sky, {"host": (380, 120), "near": (61, 440), "off": (64, 440), "same": (-900, 0)}
    )
    pairs = set(skysift.match(tmp_path / "run", catalogue).iterrows("candidate", "name"))
    assert pairs == {("east", "host"), ("west", "host"), ("blank", "near"), ("far", "same")}


def test_a_version_1_run_is_matched_in_circles(tmp_path):
    run = open_run(shutil.copytree(STORED, tmp_path / "v1") / "run")
    row = run.table[0]
    dec = row["dec"] + np.array([0.4, 0.1, 0.7]) * row["size_arcsec"] / 3600
    Table({"name": ["second", "first", "outside"], "ra": [row["ra"]] * 3, "dec": dec}).write(
        tmp_path / "cat.fits"
    )
    run_command("match", run.path, tmp_path / "cat.fits")
    assert read_matches(run).catalogues["cat"].table["name"].tolist() == ["first", "second"]
    assert choose(run, matched=True)["name"].tolist() == [row["name"]]
