"""A run stores its objects' tables and a segmentation map, and version 1 runs open without them."""

import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

from skysift.errors import SkysiftError
from skysift.runs.folder import open_run
from skysift.runs.label_matching import format_match_keys, match_candidates
from skysift.runs.object_file import read_objects, write_objects
from skysift.runs.segmentation_map import write_segmentation_map
from skysift.search.records.objects import OUTLINE_RUN, ObjectTables
from tests.cli import commands
from tests.search.skies import crop_sky, make_sky, save_hdu


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("objects")
    parts = {
        "west": crop_sky(make_sky(), columns=slice(300, None)),
        "east": crop_sky(make_sky(), columns=slice(400)),
    }
    paths = [save_hdu(hdu, directory / f"{name}.fits") for name, hdu in parts.items()]
    commands.run_command("scan", *paths, "-o", directory / "run")
    return open_run(directory / "run")


def test_segmentation_maps_hold_the_final_object_ids(run, verify_fits):
    verify_fits(run.path / "objects.fits")
    for image in run.metadata.images:
        verify_fits(run.path / image.segmentation_map)
        ids, header = fits.getdata(run.path / image.segmentation_map, header=True)
        rows = run.table[run.table["file"] == image.file]
        assert ids.shape == image.shape
        assert len(rows) > 0
        assert set(np.unique(ids)) == {0, *rows["object_id"]}
        for row in rows:
            y, x = np.nonzero(ids == row["object_id"])
            assert (x.min(), x.max(), y.min(), y.max()) == tuple(row["x_min", "x_max", "y_min", "y_max"])
        ra, dec = WCS(header).pixel_to_world_values(rows["x"].value, rows["y"].value)
        np.testing.assert_allclose([ra, dec], [rows["ra"], rows["dec"]], atol=1e-8)


@pytest.mark.parametrize(
    "runs",
    [
        [],
        [(1, 0, 0, 0), (2, 0, 1, 4095), (2**24 - 1, 0, 8191, 39_999), (4096, 2, 4095, 4095)],
        [(7, 1, -5, 3), (8, 1, 39_990, 40_010), (9, -1, 0, 5), (9, 3, 0, 5)],
        [(index + 1, 1, 3 * index, 3 * index + 1) for index in range(13_000)],
    ],
    ids=["empty", "long runs and large ids", "outside the image", "over 32,767 words in a row"],
)
def test_astropy_decodes_the_segmentation_map(runs, tmp_path, verify_fits):
    expected = np.zeros((3, 40_000), np.int32)
    for object_id, y, x_min, x_max in runs:
        if 0 <= y < 3:
            expected[y, max(x_min, 0) : x_max + 1] = object_id
    write_segmentation_map(np.array(runs, OUTLINE_RUN), expected.shape, None, tmp_path / "map.fits")
    verify_fits(tmp_path / "map.fits")
    np.testing.assert_array_equal(fits.getdata(tmp_path / "map.fits"), expected)


def test_the_segmentation_map_is_never_held_as_pixels(tmp_path):
    runs = np.array([(y + 1, y, y, y + 50) for y in range(14_000)], OUTLINE_RUN)
    tracemalloc.start()
    write_segmentation_map(runs, (14_400, 14_400), None, tmp_path / "map.fits")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 20e6
    with fits.open(tmp_path / "map.fits") as hdus:
        assert hdus[1].section[13_999, 13_998:14_000].tolist() == [0, 14_000]


def test_object_tables_keep_their_types(tmp_path, verify_fits):
    dtype = [("object_id", "i8"), ("flag", "?"), ("count", "u2"), ("vector", "f4", (3,))]
    records = np.array([(1, True, 65_535, (1, 2, 3)), (2, False, 0, (4, 5, 6))], dtype)
    for expected in (records, records[:0]):
        write_objects(ObjectTables(expected), tmp_path / "objects.fits")
        verify_fits(tmp_path / "objects.fits")
        np.testing.assert_array_equal(read_objects(tmp_path / "objects.fits").outlines, expected, strict=True)


@pytest.mark.parametrize("byte_count", [0, 2880, 6000])
def test_a_truncated_object_file_is_named(run, tmp_path, byte_count):
    path = shutil.copytree(run.path, tmp_path / "run") / "objects.fits"
    path.write_bytes(path.read_bytes()[:byte_count])
    with pytest.raises(SkysiftError, match=r"objects\.fits: cannot be read"):
        open_run(path.parent)


@pytest.fixture
def version_1_directory(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored" / "v1", tmp_path / "v1")


def test_version_1_catalogue_columns_are_not_taken_for_measurements(version_1_directory):
    path = version_1_directory / "run" / "candidates.fits"
    table = Table.read(path)
    table["object_id"], table["X_MIN"], table["input_x_min"] = ["a", "b"], [1, 2], [3, 4]
    table.write(path, overwrite=True)
    run = open_run(path.parent)
    assert run.objects is None
    assert run.table.colnames[-3:] == ["input_object_id", "input_input_X_MIN", "input_x_min"]
    assert list(run.table["input_object_id"]) == ["a", "b"]
    assert run.table["input_object_id"].description is None


def test_a_rescan_keeps_a_foreign_file_named_like_the_object_file(version_1_directory):
    path = save_hdu(fits.PrimaryHDU(), version_1_directory / "run" / "objects.fits")
    arguments = "scan", version_1_directory / "sky.fits.gz", "-o", path.parent, "--overwrite"
    assert "objects.fits: was not written by skysift" in commands.run_command(*arguments, exit_code=1)


@pytest.mark.parametrize(
    ("size", "offset_beams", "is_matched"), [(0, 0.4, True), (0.1, 0.4, True), (0, 0.7, False)]
)
def test_a_label_follows_an_unresolved_object_within_half_a_beam(run, size, offset_beams, is_matched):
    table, image = run.table[:1].copy(), run.metadata.images[0]
    table["size"], table["size_arcsec"] = float(size), size * image.pixel_arcsec
    keys, offset_pix = format_match_keys(table[0]), offset_beams * image.beam_pix[0]
    table["y"] += offset_pix
    table["dec"] += offset_pix * image.pixel_arcsec / 3600
    assert match_candidates([keys], table).row.tolist() == [0 if is_matched else -1]
