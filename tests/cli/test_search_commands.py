import json
import os
import re
import shutil
from urllib.parse import unquote

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

import skysift
from skysift.cli import progress
from skysift.runs.folder import open_run
from skysift.runs.labels import LabelBook
from skysift.visualization.stamp_reader import StampReader
from tests.cli.commands import read_files, run_command
from tests.recipe import score_with_recipe
from tests.search.skies import EACH_MEASURE, assert_same_table, crop_sky, make_sky, save_hdu

GZIP = ("--measure", "gzip")


@pytest.fixture
def mosaic(tmp_path):
    return save_hdu(make_sky().hdu(), tmp_path / "data" / "sky.fits")


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_scan_writes_a_complete_run_and_a_summary(measure, mosaic, run):
    output = run_command("scan", mosaic, "-o", run, "--measure", measure)
    assert sorted(read_files(run)) == [
        "candidates.fits",
        "maps/sky.complexity.fits",
        "maps/sky.segmentation.fits",
        "objects.fits",
        "review.html",
        "run.json",
    ]
    assert os.listdir(mosaic.parent) == ["sky.fits"]  # noqa: PTH208
    opened = open_run(run)
    assert_same_table(opened.table, skysift.scan(mosaic, **opened.settings))
    assert f"Selected {opened.table['is_complex'].sum()} of {len(opened.table)} candidates" in output
    assert "Read 1 mosaic" in output
    assert all(name in output for name in opened.table["name"][:5])
    assert str(run / "review.html") in output
    (image,) = opened.metadata.images
    assert image.beam_pix[:2] == (3, 3)
    assert "BMAJ" in image.beam_source
    assert {"skysift", "numpy", "numba", "astropy", "zlib"} <= set(opened.metadata.versions)


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_the_map_lies_on_the_sky_where_the_candidates_are(measure, mosaic, run):
    run_command("scan", mosaic, "-o", run, "--measure", measure)
    opened = open_run(run)
    values, header = fits.getdata(run / "maps/sky.complexity.fits", header=True)
    x, y = WCS(header).world_to_pixel_values(opened.table["ra"].value, opened.table["dec"].value)
    np.testing.assert_allclose(x * header["MAPSTEP"] + header["MAPX0"], opened.table["x"].value, atol=1e-3)
    np.testing.assert_allclose(y * header["MAPSTEP"] + header["MAPY0"], opened.table["y"].value, atol=1e-3)
    assert np.nanmax(values) > 0
    row = opened.table[0]
    np.testing.assert_allclose(
        opened.make_stamp_reader().read_stamp(row).bits,
        StampReader.from_table(opened.table).read_stamp(row).bits,
    )


def test_a_beam_that_was_measured_is_reported(tmp_path, run):
    missing, wrong = crop_sky(make_sky()), crop_sky(make_sky(2))
    del missing.header["BMAJ"], missing.header["BMIN"]
    wrong.header["BMAJ"] = wrong.header["BMIN"] = 0.05
    output = run_command(
        "scan", save_hdu(missing, tmp_path / "a.fits"), save_hdu(wrong, tmp_path / "b.fits"), "-o", run
    )
    assert "since it states none" in output
    assert "since its header's 100.0 x 100.0 px does not fit" in output
    for image in open_run(run).metadata.images:
        assert image.beam_source == "measured"
        assert image.beam_pix[0] == pytest.approx(3, rel=0.2)


def test_a_gzip_setting_chooses_gzip(tmp_path, run):
    hdu = crop_sky(make_sky(), slice(100, 164), slice(100, 164))
    run_command(
        "score",
        save_hdu(hdu, tmp_path / "a.fits"),
        "-o",
        run,
        "--window",
        3,
        "--percentile",
        70,
        "--cut",
        "threshold:21",
    )
    opened = open_run(run)
    assert opened.table["complexity"][0] == score_with_recipe(hdu.data, window=3, percentile=70)
    assert opened.table["is_complex"][0]
    assert opened.settings["measure"] == "gzip"


@pytest.mark.parametrize("command", ["scan", "score"])
def test_a_calibration_sets_the_measure_and_options_override_it(command, mosaic, run, tmp_path):
    (tmp_path / "study.json").write_text('{"format_version": 1, "window": 7, "percentile": 80, "crop": 48}')
    run_command(command, mosaic, "-o", run, "--calibration", tmp_path, "--percentile", 85)
    assert list(open_run(run).settings.values())[:4] == ["gzip", 7, 85, 48]
    arguments = [command, mosaic, "-o", run, "--calibration", tmp_path, "--measure", "structure"]
    assert "calibrates the gzip measure" in run_command(*arguments, exit_code=2)


@pytest.mark.parametrize("measure", ["structure", "gzip"])
def test_a_noise_map_is_recorded(measure, mosaic, run):
    noise = save_hdu(
        fits.PrimaryHDU(make_sky().noise + np.abs(make_sky().pixels) / 1000), mosaic.with_name("sky.rms.fits")
    )
    run_command("scan", mosaic.parent, "-o", run, "--measure", measure, "--noise-map", "{stem}.rms.fits")
    (image,) = open_run(run).metadata.images
    assert (image.noise_map, image.noise_source) == (str(noise), "noise map")


def test_the_hdu_and_plane_can_be_chosen_and_are_recorded(tmp_path, run):
    cube = fits.ImageHDU(
        np.stack([make_sky().pixels[::-1], make_sky().pixels]), make_sky().header, name="CUBE"
    )
    path = save_hdu(fits.HDUList([fits.PrimaryHDU(make_sky(2).pixels), cube]), tmp_path / "cube.fits")
    assert "--plane" in run_command("scan", path, "-o", run, *GZIP, "--hdu", "cube", exit_code=1)
    run_command("scan", path, "-o", run, *GZIP, "--hdu", 1, "--plane", 1)
    opened, expected = open_run(run), skysift.scan(make_sky().hdu(), measure="gzip")
    assert_same_table(opened.table["x", "y", "complexity"], expected["x", "y", "complexity"])
    stamp = opened.make_stamp_reader().read_stamp(opened.table[0]).pixels
    np.testing.assert_array_equal(stamp, StampReader.from_table(expected).read_stamp(expected[0]).pixels)


@pytest.mark.parametrize("command", ["scan", "score"])
@pytest.mark.parametrize("content", [None, b"", b"just words", "truncated"])
def test_an_unusable_file_gets_one_line_and_leaves_no_run(command, content, mosaic, tmp_path):
    bad = tmp_path / "bad.fits"
    if content is not None:
        bad.write_bytes(mosaic.read_bytes()[:50_000] if content == "truncated" else content)
    output = run_command(command, bad, "-o", tmp_path / "new" / "run", *GZIP, exit_code=1)
    assert output.startswith(f"Error: {bad}: ")
    assert output.count("\n") == output.count(str(bad)) == 1
    assert not (tmp_path / "new").exists()


def test_an_unusable_file_in_a_batch_is_listed(mosaic, run):
    bad = mosaic.with_name("bad.fits")
    bad.touch()
    assert f"Skipped {bad}: the file is empty" in run_command("score", mosaic.parent, "-o", run, *GZIP)
    assert open_run(run).record["skipped"] == [{"file": str(bad), "reason": "the file is empty"}]
    assert open_run(run).table["file"].tolist() == [str(mosaic), str(bad)]


def test_a_catalogue_that_misses_every_image_is_reported(mosaic, run, tmp_path):
    (tmp_path / "far.csv").write_text("ra,dec\n10,10\n11,11\n")
    output = run_command("score", mosaic, "--catalog", tmp_path / "far.csv", "-o", run, *GZIP)
    assert "WARNING: no row of" in output
    assert "2 outside" in output
    assert len(open_run(run).table) == 2


def test_overwrite_is_needed_and_removes_only_what_skysift_wrote(mosaic, run):
    run_command("scan", mosaic, "-o", run, *GZIP)
    user_files = {"labels.csv": b"name,label\n", "notes.txt": b"mine", "maps/copy.complexity.fits": b"mine"}
    for name, content in user_files.items():
        (run / name).write_bytes(content)
    before = read_files(run)
    assert "--overwrite" in run_command("scan", mosaic, "-o", run, *GZIP, exit_code=1)
    run_command("scan", run / "gone.fits", "-o", run, *GZIP, "--overwrite", exit_code=1)
    assert read_files(run) == before
    run_command("scan", mosaic.rename(mosaic.with_name("other.fits")), "-o", run, *GZIP, "--overwrite")
    after = read_files(run)
    assert set(after) - set(user_files) == {
        "candidates.fits",
        "maps/other.complexity.fits",
        "maps/other.segmentation.fits",
        "objects.fits",
        "review.html",
        "run.json",
    }
    assert {name: after[name] for name in user_files} == user_files


@pytest.mark.parametrize("name", ["candidates.fits", "run.json", "review.html"])
def test_a_users_file_with_one_of_our_names_is_never_replaced(name, mosaic, run):
    run.mkdir()
    (run / name).write_text("{}")
    assert "not written by skysift" in run_command(
        "scan", mosaic, "-o", run, *GZIP, "--overwrite", exit_code=1
    )
    assert read_files(run) == {name: b"{}"}


def test_a_run_with_a_damaged_record_can_be_overwritten(mosaic, run):
    run_command("scan", mosaic, "-o", run, *GZIP)
    (run / "run.json").write_text("")
    run_command("scan", mosaic, "-o", run, *GZIP, "--overwrite")
    assert len(open_run(run).table) > 0


@pytest.mark.parametrize("inside", [".", "run"])
def test_a_run_inside_its_input_directory_is_not_read_as_input(inside, mosaic):
    run = mosaic.parent / inside
    run_command("scan", mosaic.parent, "-o", run, *GZIP)
    run_command(
        "scan", mosaic.parent, *mosaic.parent.glob("*.*"), *run.glob("*/*"), "-o", run, *GZIP, "--overwrite"
    )
    metadata = open_run(run).metadata
    assert [image.file for image in metadata.images] == [str(mosaic)]
    assert metadata.skipped == []


def test_mosaics_of_the_same_name_keep_their_own_maps(mosaic, run, tmp_path):
    other = save_hdu(crop_sky(make_sky(), slice(0, 300)), tmp_path / "more" / "sky.fits")
    run_command("scan", mosaic, other, "-o", run, *GZIP)
    first, second = (fits.getdata(run / image.map) for image in open_run(run).metadata.images)
    assert len(first) > len(second)


@pytest.mark.parametrize("with_data", [False, True])
def test_a_moved_run_still_shows_its_candidates(with_data, mosaic, run, tmp_path):
    run_command("scan", mosaic, "-o", run, *GZIP)
    before = open_run(run).make_stamp_reader().read_stamp(open_run(run).table[0])
    (tmp_path / "away").mkdir()
    for directory in (run, mosaic.parent)[: 1 + with_data]:
        shutil.move(directory, tmp_path / "away")
    moved = open_run(tmp_path / "away" / "run")
    after = moved.make_stamp_reader().read_stamp(moved.table[0])
    np.testing.assert_array_equal([after.pixels, after.bits], [before.pixels, before.bits])


def test_non_ascii_names_and_long_paths_give_valid_fits_and_are_read_back(tmp_path, run, verify_fits):
    mosaic = save_hdu(make_sky().hdu(), tmp_path / "données 空" / ("d" * 200) / "ciel é 5%41.fits")
    truth = make_sky().truth["name", "ra", "dec"][:2]
    truth["name"] = ["Öpik’s 星", "α Cen"]  # noqa: RUF001
    truth.write(tmp_path / "rows.ecsv")
    run_command("score", mosaic, "--catalog", tmp_path / "rows.ecsv", "-o", run)
    verify_fits(run / "candidates.fits")
    opened = open_run(run)
    verify_fits((run / opened.metadata.images[0].map).rename(run / "map.fits"))
    assert sorted(opened.table["name"]) == sorted(truth["name"])
    assert opened.table["file"][0] == str(mosaic)
    stored = Table.read(run / "candidates.fits")
    assert unquote(stored["file"][0]) == str(mosaic)
    assert StampReader.from_table(stored).read_stamp(stored[0], with_map=False).image.path == mosaic
    assert json.loads((run / "run.json").read_text())["images"][0]["file"] == str(mosaic)


def test_the_summary_counts_scored_rows_apart_from_the_others(mosaic, run, tmp_path):
    truth = make_sky().truth["ra", "dec"][:7]
    truth["dec"][2:] -= 20
    truth.write(tmp_path / "rows.ecsv")
    output = run_command("score", mosaic, "--catalog", tmp_path / "rows.ecsv", "-o", run)
    assert "Selected 2 of 2 candidates as complex. 5 more rows could not be scored." in output


def test_the_longest_file_name_and_one_that_is_not_text_still_get_maps(mosaic, run):
    names = ["n" * 250 + ".fits", os.fsdecode(b"caf\xe9.fits")]
    for name in names:
        save_hdu(crop_sky(make_sky(), slice(0, 200)), mosaic.with_name(name))
    run_command("scan", *map(mosaic.with_name, names), "-o", run, *GZIP)
    opened = open_run(run)
    assert [(run / image.map).exists() for image in opened.metadata.images] == [True, True]
    run_command("scan", mosaic.with_name(names[1]), "-o", run, *GZIP, "--overwrite")
    assert open_run(run).table["file"][0] == str(mosaic.with_name(names[1]))


def test_long_work_reports_its_progress(mosaic, run, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 0)
    assert "Scanning: 40%" in run_command("scan", mosaic, "-o", run, *GZIP, "--tile-size", 320)


def test_compiling_is_reported_once_and_only_when_it_happens(capsys):
    import numba

    def double_value(value):
        return 2 * value

    double_value.__module__ = "skysift.example"
    compiled = numba.njit(double_value)
    for notice_count in (1, 0):
        with progress.report_compilation():
            assert compiled(1) + compiled(1.5) == 5
        output = capsys.readouterr().err
        # This kernel has no cache, like all of them where nothing can be written.
        assert output.count("Compiling") == output.count("set NUMBA_CACHE_DIR") == notice_count


def test_mosaics_of_one_name_are_distinguished_by_their_directories(run, tmp_path):
    halves = {"P1": slice(0, 320), "P2": slice(320, 640)}
    paths = [
        save_hdu(crop_sky(make_sky(), rows), tmp_path / name / "mosaic.fits") for name, rows in halves.items()
    ]
    output = run_command("scan", *paths, "-o", run)
    assert "P1/mosaic.fits" in output
    assert "P2/mosaic.fits" in output


def test_a_mosaic_scored_as_a_cutout_gets_a_hint(mosaic, run, monkeypatch):
    assert "skysift scan" not in run_command("score", mosaic, "-o", run, *GZIP)
    monkeypatch.setattr("skysift.cli.search.summary.MIN_MOSAIC_SIDE_PIX", 600)
    assert "skysift scan" in run_command("score", mosaic, "-o", run, "--overwrite", *GZIP)


def test_many_measured_beams_get_one_line(run, tmp_path):
    for number, row in enumerate(make_sky().truth[9:21]):
        left, top = (int(np.clip(row[axis] - 48, 0, 544)) for axis in "xy")
        hdu = crop_sky(make_sky(), slice(top, top + 96), slice(left, left + 96))
        del hdu.header["BMAJ"]
        save_hdu(hdu, tmp_path / "cutouts" / f"{number}.fits")
    output = run_command("score", tmp_path / "cutouts", "-o", run)
    assert re.search(r"Beam measured for 12 images with none stated: typically (2\.[89]|3\.[012]) x", output)


def test_a_new_run_reports_how_many_labels_match(mosaic, run):
    assert "label," not in run_command("scan", mosaic, "-o", run)
    opened = open_run(run)
    LabelBook(opened).update(opened.table["name"][0], label="complex")
    assert "Kept 1 label, of which 1 match" in run_command("scan", mosaic, "-o", run, "--overwrite")
