import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import Cutout2D
from astropy.table import Table
from astropy.wcs import WCS
from hypothesis import given
from hypothesis import strategies as st

import skysift
from skysift.errors import SkysiftError
from skysift.io.images.reader import open_image
from skysift.search import tasks
from skysift.search.flags import flag_names
from skysift.search.mosaics.spatial_index import PositionIndex
from skysift.search.records.schema import COLUMNS
from tests.recipe import score_with_recipe
from tests.search.skies import (
    EACH_MEASURE,
    assert_same_table,
    crop_sky,
    get_complex_truth,
    make_sky,
    to_sky_positions,
)


def make_catalogue(x, y):
    return Table({"number": np.arange(len(x)), **to_sky_positions(make_sky(), x, y)})


def restore_input_order(table):
    return table[np.argsort(table["number"])]


def test_each_row_gets_the_reference_score_of_its_own_cutout():
    x, y = np.random.default_rng(0).uniform(0, 639, (2, 40))
    table = restore_input_order(
        skysift.score(make_sky().hdu(), catalog=make_catalogue(x, y), measure="gzip", tile_size=128)
    )
    np.testing.assert_allclose([table["x"].value, table["y"].value], [x, y], atol=1e-4)
    cutouts = (
        Cutout2D(make_sky().pixels, position, 64, mode="partial").data for position in zip(x, y, strict=True)
    )
    assert table["complexity"].tolist() == [score_with_recipe(cutout) for cutout in cutouts]


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_injected_sources_keep_their_positions_and_outrank_the_points(measure):
    truth = make_sky().truth
    table = skysift.score(make_sky().hdu(), catalog=truth, measure=measure)
    assert sorted(table["name"]) == sorted(truth["name"])
    assert np.hypot(table["x"] - table["input_x"], table["y"] - table["input_y"]).max() < 0.01
    assert len(set(table["name"][:12]) & set(get_complex_truth(make_sky())["name"])) >= 8


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_rows_at_edges_in_blanks_and_outside_are_kept_and_flagged(measure):
    hdu = crop_sky(make_sky())
    hdu.data[400:, 400:] = np.nan
    rows = make_catalogue([200, 5, 390, 550, -50, 0], [200, 200, 500, 550, 200, 0])
    rows["ra"][5] = np.nan
    table = skysift.score(hdu, catalog=rows, measure=measure)
    assert [flag_names(bits) for bits in restore_input_order(table)["flags"]] == [
        [], ["edge"], ["blanked"], ["blanked", "unusable"], ["outside"], ["no position"]
    ]  # fmt: skip
    assert table["number"][3:].tolist() == [3, 4, 5]
    assert np.isnan(table["complexity"]).tolist() == [False] * 3 + [True] * 3
    assert not table["is_complex"][3:].any()
    assert table["name"][5] == "row_6"


def test_a_catalogue_of_other_sky_succeeds_with_a_warning(caplog):
    antipodes = Table({"ra": [330.0, 331.0], "dec": [-30.0, -30.0]})
    table = skysift.score(make_sky().hdu(), catalog=antipodes, measure="gzip")
    assert [flag_names(bits) for bits in table["flags"]] == [["outside"]] * 2
    assert table["ra"].tolist() == [330.0, 331.0]
    assert caplog.messages == ["no row of the catalogue lies on any of the images"]


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_a_row_is_scored_in_the_mosaic_that_covers_it_best(measure):
    left, right = crop_sky(make_sky(), columns=slice(0, 440)), crop_sky(make_sky(), columns=slice(200, 640))
    left.data[:200, 200:] = np.nan
    rows = make_catalogue([100, 210, 260, 380, 430, 260], [320, 320, 400, 400, 320, 100])
    table = restore_input_order(skysift.score([left, right], catalog=rows, measure=measure))
    assert table["file"].tolist() == [f"array {n}" for n in (0, 0, 0, 1, 1, 1)]
    assert not table["flags"].any()
    noisy_left = crop_sky(make_sky(), columns=slice(0, 440), extra_noise=3)
    table = restore_input_order(skysift.score([noisy_left, right], catalog=rows, measure=measure))
    assert table["file"].tolist() == [f"array {n}" for n in (0, 0, 1, 1, 1, 1)]


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_tile_size_and_workers_do_not_change_the_table(measure):
    blanked = crop_sky(make_sky())
    blanked.data[:, 130:140] = np.nan
    mosaics, rows = (
        [blanked, crop_sky(make_sky(), rows=slice(0, 300))],
        make_catalogue([110, 500, 20, 127.5], [250, 600, 90, 63.5]),
    )
    expected = skysift.score(mosaics, catalog=rows, measure=measure, workers=1)
    assert_same_table(
        expected, skysift.score(mosaics, catalog=rows, measure=measure, tile_size=128, workers=2)
    )


def test_rows_of_a_failed_mosaic_are_scored_in_another_or_are_unusable(monkeypatch):
    merge_tile_results = tasks.merge_tile_results

    def fail_on_first_mosaic(task, *rest):
        if task.image.file == "array 0":
            raise MemoryError
        return merge_tile_results(task, *rest)

    monkeypatch.setattr(tasks, "merge_tile_results", fail_on_first_mosaic)
    mosaics = [crop_sky(make_sky()), crop_sky(make_sky(), columns=slice(300, 640))]
    table = restore_input_order(
        skysift.score(mosaics, catalog=make_catalogue([100, 340], [300, 300]), measure="gzip")
    )
    assert table["file"].tolist() == ["array 0", "array 1"]
    assert [flag_names(bits) for bits in table["flags"]] == [["unusable"], []]


def test_names_are_unique_and_catalogue_columns_are_kept():
    rows = make_catalogue([100, 200, 300, 400], [100] * 4)
    rows.rename_columns(["ra", "dec"], ["RA", "DEC"])
    rows["name"], rows["snr"], rows["input_snr"] = ["3C 31", "3c 31", "", "Süd"], [1, 2, 3, 4], [5, 6, 7, 8]
    table = restore_input_order(skysift.score(make_sky().hdu(), catalog=rows, measure="gzip"))
    assert table["name"][[0, 1, 3]].tolist() == ["3C 31", "3c 31_2", "Süd"]
    assert table["name"][2].startswith("J1000")
    assert table.colnames[len(COLUMNS) :] == [
        "number",
        "input_RA",
        "input_DEC",
        "input_name",
        "input_input_snr",
        "input_snr",
    ]
    assert table["input_snr"].tolist() == [5, 6, 7, 8]


def test_a_mosaic_without_a_wcs_cannot_take_a_catalogue():
    with pytest.raises(SkysiftError, match="no sky coordinates"):
        skysift.score(make_sky().pixels, catalog=make_catalogue([1], [1]), measure="gzip")


def make_blank_image(ra, dec, side_deg, projection):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = [f"RA---{projection}", f"DEC--{projection}"]
    wcs.wcs.crval, wcs.wcs.crpix, wcs.wcs.cdelt = [ra, dec], [40, 10], [-side_deg / 100, side_deg / 100]
    return open_image(fits.PrimaryHDU(np.zeros((60, 100), "f4"), wcs.to_header()))


@pytest.fixture(scope="module")
def index():
    rng = np.random.default_rng(5)
    return PositionIndex(rng.uniform(0, 360, 20_000), np.degrees(np.arcsin(rng.uniform(-1, 1, 20_000))))


@given(
    ra=st.sampled_from([0, 0.3, 180, 359.9]),
    dec=st.sampled_from([-90, -88, -45, 0, 70, 89.9]),
    side_deg=st.sampled_from([5, 20, 60, 340]),
    projection=st.sampled_from(["SIN", "TAN", "AIT", "ZEA"]),
)
def test_the_index_finds_the_same_rows_as_a_linear_search(index, ra, dec, side_deg, projection):
    image = make_blank_image(ra, dec, side_deg, projection)
    x, y = image.sky.to_pixel(index.ra, index.dec)
    expected = np.flatnonzero((np.abs(x - 49.5) < 50) & (np.abs(y - 29.5) < 30))
    np.testing.assert_array_equal(index.query_image(image)[0], expected)


def test_the_index_projects_only_rows_near_the_image(index, monkeypatch):
    image, counts = make_blank_image(0, 30, 10, "SIN"), []
    to_pixel = image.sky.to_pixel
    monkeypatch.setattr(image.sky, "to_pixel", lambda ra, dec: counts.append(len(ra)) or to_pixel(ra, dec))
    found = len(index.query_image(image)[0])
    assert 0 < found <= sum(counts) < 5 * found
