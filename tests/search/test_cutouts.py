import numpy as np
import pytest
from astropy.io import fits
from astropy.nddata import NDData
from astropy.wcs import WCS
from PIL import Image as PillowImage

import skysift
from skysift.errors import SkysiftError
from skysift.search.cutouts import batch as cutout_batch
from skysift.search.cutouts import runner as cutout_runner
from skysift.search.flags import flag_names
from skysift.simulate.sky import simulate_sky
from tests.recipe import score_with_recipe
from tests.search.skies import (
    EACH_MEASURE,
    assert_same_table,
    crop_sky,
    get_complex_truth,
    make_sky,
    save_hdu,
    to_sky_positions,
)


def make_cutout(number, half=32):
    source = get_complex_truth(make_sky())[number]
    x, y = (min(max(round(source[axis]), half), 640 - half) for axis in "xy")
    return crop_sky(make_sky(), slice(y - half, y + half), slice(x - half, x + half)), (x - 0.5, y - 0.5)


def test_each_cutout_gets_the_reference_score_and_the_position_of_its_centre(tmp_path):
    expected = {str(save_hdu(make_cutout(n)[0], tmp_path / f"{n}.fits")): make_cutout(n) for n in range(9)}
    table = skysift.score(tmp_path, measure="gzip")
    assert sorted(table["file"]) == sorted(expected)
    for row in table:
        hdu, centre = expected[row["file"]]
        assert row["complexity"] == score_with_recipe(hdu.data)
        assert (row["x"], row["y"]) == (31.5, 31.5)
        np.testing.assert_allclose(
            [row["ra"], row["dec"]], list(to_sky_positions(make_sky(), *centre).values()), atol=1e-7
        )


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_paths_hdus_nddata_arrays_and_stacks_score_equally(measure, tmp_path):
    hdu, _ = make_cutout(0)
    sources = [save_hdu(hdu, tmp_path / "a.fits"), hdu, NDData(hdu.data, wcs=WCS(hdu.header).celestial)]
    table = skysift.score(sources, measure=measure, beam="3px")
    assert len(set(table["complexity"])) == 1
    assert len(set(table["name"])) == 3
    stack = skysift.score(np.stack([hdu.data] * 2), measure=measure, beam="3px")
    assert stack["file"].tolist() == stack["name"].tolist() == ["array 0", "array 1"]
    assert stack["complexity"][0] == pytest.approx(table["complexity"][0], rel=0.2)


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_unusable_files_keep_their_rows_and_rank_last(measure, tmp_path, caplog):
    good = save_hdu(make_cutout(0)[0], tmp_path / "z.fits")
    save_hdu(fits.PrimaryHDU(np.full((64, 64), np.nan, "f4")), tmp_path / "blank.fits")
    (tmp_path / "empty.fits").touch()
    (tmp_path / "short.fits").write_bytes(good.read_bytes()[:6000])
    (tmp_path / "words.png").write_text("not a picture")
    table = skysift.score([tmp_path, tmp_path / "gone.fits"], measure=measure)
    assert table["file"][0] == str(good)
    assert table["name"][1:].tolist() == ["blank", "empty", "short", "words", "gone"]
    assert np.isnan(table["complexity"]).tolist() == [False] + [True] * 5
    assert [flag_names(bits) for bits in table["flags"][1:]] == [["unusable"]] * 5
    assert len(caplog.messages) == 5


def test_no_usable_cutout_is_an_error(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.fits").touch()
    with pytest.raises(SkysiftError, match=r"a\.fits: the file is empty \(none of the 2 images"):
        skysift.score(tmp_path, measure="gzip")


def test_equal_file_names_in_different_directories_get_different_names(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (64, 64), dtype=np.uint8)
    for directory in "ab":
        (tmp_path / directory).mkdir()
        PillowImage.fromarray(pixels).save(tmp_path / directory / "source.png")
    table = skysift.score([tmp_path / "a", tmp_path / "b"], measure="gzip")
    assert table["name"].tolist() == ["source", "source_2"]
    assert table["complexity"].tolist() == [score_with_recipe(pixels)] * 2


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_a_cutout_too_large_for_one_tile_is_scored_like_any_other(measure, monkeypatch):
    hdus = [make_cutout(0, half=100)[0], make_cutout(1, half=100)[0], make_cutout(2, half=100)[0]]
    hdus[0].data[70:80, 70:80] = hdus[1].data[:20, :20] = np.nan
    small = skysift.score(hdus, measure=measure)
    assert sorted(flag_names(bits) for bits in small["flags"]) == [[], [], ["blanked"]]
    monkeypatch.setattr(cutout_batch, "TILE_PIX", 64)
    assert_same_table(small, skysift.score(hdus, measure=measure, tile_size=64))


def test_batches_and_workers_do_not_change_the_table():
    stack = np.lib.stride_tricks.sliding_window_view(make_sky().pixels, (64, 64))[::64, ::64].reshape(
        -1, 64, 64
    )
    table = skysift.score(stack, measure="gzip", workers=1)
    assert_same_table(table, skysift.score(stack, measure="gzip", workers=3))
    assert [score_with_recipe(stack[int(file.split()[1])]) for file in table["file"][::10]] == table[
        "complexity"
    ][::10].tolist()


@pytest.mark.parametrize("beam", [4, 9, 20])
def test_cutouts_that_state_no_beam_use_the_pooled_beam(beam):
    y, x = np.indices((16 * beam, 16 * beam)) - (8 * beam - 0.5)
    widths = [beam] * 11 + [2.5 * beam]
    images = [np.rint(255 * 0.5 ** (4 * (x**2 + y**2) / width**2)).astype(np.uint8) for width in widths]
    table = skysift.score(images)
    assert table["file"][table["is_complex"]].tolist() == ["array 11"]
    assert table["complexity"][0] == pytest.approx(
        skysift.score(images, beam=f"{beam}px")["complexity"][0], rel=0.05
    )


def test_unusable_files_and_the_order_given_do_not_change_the_pooled_beam(tmp_path):
    y, x = np.indices((64, 64)) - 31.5
    files = [tmp_path / f"{number:03}.png" for number in range(150)]
    widths = [*np.random.default_rng(0).uniform(3, 6, 149), 12]
    for file, width in zip(files, widths, strict=True):
        PillowImage.fromarray(np.rint(255 * 0.5 ** (4 * (x**2 + y**2) / width**2)).astype(np.uint8)).save(
            file
        )
    empty = [tmp_path / f"empty{number}.png" for number in range(20)]
    for file in empty:
        file.touch()
    clean, mixed = (skysift.score(given) for given in (files, empty + files[::-1]))
    scores = dict(zip(mixed["file"], mixed["complexity"], strict=True))
    assert clean["complexity"].max() > 0
    assert [scores[file] for file in clean["file"]] == clean["complexity"].tolist()


def test_processes_give_the_same_table_as_one_thread(tmp_path, monkeypatch):
    for seed in range(6):
        simulate_sky((90, 90), seed=seed, n_complex=1).hdu().writeto(tmp_path / f"{seed}.fits")
    (tmp_path / "broken.fits").write_text("not an image")
    serial = skysift.score(tmp_path, workers=1)
    monkeypatch.setattr(cutout_runner, "MIN_CUTOUTS_FOR_PROCESSES", 2)
    parallel = skysift.score(tmp_path, workers=2)
    assert np.isfinite(serial["complexity"]).sum() == 6
    for column in serial.colnames:
        np.testing.assert_array_equal(parallel[column], serial[column])


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_a_row_does_not_depend_on_the_cutouts_in_its_batch(measure, monkeypatch):
    blank = fits.PrimaryHDU(np.full((64, 64), np.nan, "f4"))
    mixed = [
        make_cutout(0)[0],
        make_cutout(1, half=100)[0],
        blank,
        make_cutout(2)[0],
        "gone.fits",
        make_cutout(3, half=40)[0],
    ]
    monkeypatch.setattr(cutout_runner, "BATCH_COUNT", 1)
    monkeypatch.setattr(cutout_batch, "INTERLEAVE_BATCH_SIZE", 4)
    interleaved = skysift.score(mixed, measure=measure)
    assert np.isfinite(interleaved["complexity"]).sum() == 4
    monkeypatch.setattr(cutout_batch, "INTERLEAVE_BATCH_SIZE", 1)
    assert_same_table(interleaved, skysift.score(mixed, measure=measure))
