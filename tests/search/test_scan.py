import gc
import weakref

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

import skysift
from skysift.coordinates.spherical import compute_separation_deg
from skysift.errors import SkysiftError
from skysift.search import tasks
from skysift.search.flags import Flag
from skysift.search.provenance import get_provenance
from skysift.search.records.schema import COLUMNS
from skysift.simulate.sky import simulate_sky
from tests.search.skies import (
    EACH_MEASURE,
    assert_same_table,
    crop_sky,
    get_complex_truth,
    make_sky,
    save_hdu,
)


def select_rows_near(table, source):
    return table[
        compute_separation_deg(table["ra"], table["dec"], source["ra"], source["dec"]) * 3600
        <= source["size_arcsec"] / 2
    ]


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_each_injected_source_is_one_candidate_within_its_radius(measure):
    table = skysift.scan(make_sky().hdu(), measure=measure)
    assert table.colnames == list(COLUMNS)
    assert [len(select_rows_near(table, source)) for source in get_complex_truth(make_sky())] == [1] * 9
    assert table["rank"].tolist() == list(range(1, len(table) + 1))
    assert (np.diff(table["complexity"]) <= 0).all()
    np.testing.assert_allclose(table["size_arcsec"].value, table["size"].value * 1.8, rtol=1e-4)
    assert str(table["ra"].unit) == "deg"


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_tile_size_and_workers_do_not_change_the_table(measure):
    blanked = crop_sky(make_sky(), columns=slice(200, 640))
    blanked.data[300:340, 100:180] = np.nan
    mosaics = [crop_sky(make_sky(), columns=slice(0, 450)), blanked]
    expected = skysift.scan(mosaics, measure=measure, workers=1)
    assert len(expected) >= 9
    for tile_size, workers in [(128, 2), (250, 3)]:
        assert_same_table(
            expected, skysift.scan(mosaics, measure=measure, tile_size=tile_size, workers=workers)
        )


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_an_object_in_overlapping_mosaics_is_listed_once(measure):
    halves = [crop_sky(make_sky(), columns=slice(0, 440)), crop_sky(make_sky(), columns=slice(200, 640))]
    table = skysift.scan([*halves, crop_sky(make_sky(), rows=slice(150, 500))], measure=measure)
    for source in get_complex_truth(make_sky()):
        (row,) = select_rows_near(table, source)
        assert not row["flags"] & Flag.EDGE


@pytest.mark.parametrize("measure", EACH_MEASURE)
@pytest.mark.parametrize("quiet_index", [0, 1])
def test_the_mosaic_with_lower_noise_is_selected(measure, quiet_index):
    mosaics = [crop_sky(make_sky(), extra_noise=0 if number == quiet_index else 2) for number in (0, 1)]
    table = skysift.scan(mosaics, measure=measure)
    assert [select_rows_near(table, source)["file"].tolist() for source in get_complex_truth(make_sky())] == [
        [f"array {quiet_index}"]
    ] * 9


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_mosaics_processed_as_single_tasks_give_the_same_table_as_in_tiles(measure):
    halves = slice(0, 400), slice(240, 640)
    quarters = [crop_sky(make_sky(), rows, columns) for rows in halves for columns in halves]
    assert_same_table(*(skysift.scan(quarters, measure=measure, workers=workers) for workers in (1, 2)))


def test_noise_is_compared_in_one_unit():
    low_noise = crop_sky(make_sky())
    low_noise.data *= 1000
    low_noise.header["BUNIT"] = "mJy/beam"
    table = skysift.scan([crop_sky(make_sky(), extra_noise=2), low_noise], measure="gzip")
    assert {select_rows_near(table, source)["file"][0] for source in get_complex_truth(make_sky())} == {
        "array 1"
    }


def test_images_without_a_wcs_are_never_merged_and_are_named_by_pixel():
    one = skysift.scan(make_sky().pixels, measure="gzip")
    two = skysift.scan([make_sky().pixels, make_sky().pixels], measure="gzip")
    assert len(two) == 2 * len(one) > 0
    assert np.isnan(two["ra"]).all()
    assert one["name"][0] == f"array 0_{one['x'][0]:.0f}_{one['y'][0]:.0f}"


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_pure_noise_selects_nothing(measure):
    table = skysift.scan(simulate_sky((400, 400), seed=3).hdu(), measure=measure)
    assert table.colnames == list(COLUMNS)
    assert not table["is_complex"].any()


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_unusable_mosaics_are_skipped_with_a_reason(measure, tmp_path, caplog):
    good = save_hdu(make_sky().hdu(), tmp_path / "good.fits")
    save_hdu(fits.PrimaryHDU(np.full((200, 200), np.nan, "f4")), tmp_path / "blank.fits")
    (tmp_path / "short.fits").write_bytes(good.read_bytes()[:100_000])
    assert_same_table(skysift.scan(tmp_path, measure=measure), skysift.scan(good, measure=measure))
    blank, short = caplog.messages
    assert "blank.fits: " in blank
    assert "blank" in blank.split(": ")[1]
    assert "short.fits: truncated" in short


def test_a_mosaic_that_fails_halfway_is_skipped_whole(tmp_path, monkeypatch, caplog):
    paths = [
        save_hdu(
            simulate_sky((400, 400), seed=n, n_complex=3, centre=(10 * n, 0)).hdu(), tmp_path / f"{n}.fits"
        )
        for n in range(3)
    ]
    expected = skysift.scan(paths[::2], measure="gzip")
    reduce_tile = tasks.reduce_tile

    def fail_after_first_tile_row(task, properties, tile_task):
        if task.image.path == paths[1] and tile_task.core[0].start > 0:
            raise OSError(5, "Input/output error")
        return reduce_tile(task, properties, tile_task)

    monkeypatch.setattr(tasks, "reduce_tile", fail_after_first_tile_row)
    assert_same_table(skysift.scan(paths, measure="gzip", tile_size=64), expected)
    assert caplog.messages == [f"skipped {paths[1]}: Input/output error"]


def test_no_usable_mosaic_is_an_error_that_names_the_file(tmp_path):
    with pytest.raises(SkysiftError, match=r"gone\.fits: no such file$"):
        skysift.scan(tmp_path / "gone.fits", measure="gzip")
    with pytest.raises(SkysiftError, match="no images"):
        skysift.scan([], measure="gzip")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"measure": "zip"}, "unknown measure"),
        ({"measure": "structure", "window": 5}, "no setting `window`: choose the gzip measure"),
        ({"measure": "gzip", "windw": 5}, "no option called `windw`"),
        ({"beam": 0.0015}, "bare widths are in arcseconds"),
        ({"measure": "gzip", "window": 0}, "window"),
        ({"measure": "gzip", "cut": "most"}, "top:10%"),
        ({"measure": "gzip", "workers": 0}, "at least 1"),
        ({"measure": "gzip", "tile_size": 3}, "at least 64"),
    ],
)
def test_bad_settings_are_named(keywords, message):
    with pytest.raises(SkysiftError, match=message):
        skysift.scan(make_sky().hdu(), **keywords)


def test_a_chosen_cut_replaces_the_automatic_one():
    table = skysift.scan(make_sky().hdu(), measure="gzip")
    cut = skysift.scan(make_sky().hdu(), measure="gzip", cut=f"threshold:{table['complexity'][2]}")
    assert cut["is_complex"].tolist() == (table["complexity"] >= table["complexity"][2]).tolist()


def test_an_array_may_be_paired_with_its_header_or_wcs():
    pixels, header = make_sky().pixels, make_sky().header
    expected = skysift.scan(make_sky().hdu())
    assert_same_table(skysift.scan((pixels, header)), expected)
    assert list(skysift.scan([(pixels, WCS(header))], beam="3px")["name"][:5]) == list(expected["name"][:5])


def test_an_array_is_freed_with_the_last_slice_of_its_table():
    pixels = make_sky().pixels.copy()
    reference = weakref.ref(pixels)
    table = skysift.scan(pixels, measure="gzip")
    subset = table[table["rank"] < 3].copy()["file", "x"][:1]
    del pixels, table
    gc.collect()
    assert get_provenance(subset).get_input("array 0").source is reference()
    del subset
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "parquet"])
def test_astropy_writes_the_table_of_an_array(suffix, tmp_path):
    table = skysift.scan(make_sky().hdu(), measure="gzip")
    table.write(tmp_path / f"table.{suffix}")
    assert_same_table(Table.read(tmp_path / f"table.{suffix}")["rank", "ra"], table["rank", "ra"])
