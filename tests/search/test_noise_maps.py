import numpy as np
import pytest
from astropy.io import fits

import skysift
from skysift.errors import SkysiftError
from skysift.io.images.reader import open_image
from skysift.search.inputs import list_inputs
from skysift.search.noise_maps import open_noise_map
from tests.search.skies import assert_same_table, make_sky, save_hdu


def make_noise_hdu(factor=1.0, unit="Jy/beam"):
    return fits.PrimaryHDU(make_sky().noise * factor, fits.Header({"BUNIT": unit}))


def test_a_noise_map_sets_the_signal_to_noise_ratio():
    truth = make_sky().truth[:9]
    true, doubled = (
        skysift.score(make_sky().hdu(), catalog=truth, noise_map=make_noise_hdu(factor)) for factor in (1, 2)
    )
    true.sort("name")
    doubled.sort("name")
    np.testing.assert_allclose(doubled["snr"], true["snr"] / 2, rtol=0.05)
    assert (doubled["complexity"] < true["complexity"]).all()


def test_a_constant_map_is_noise_and_not_blank():
    table = skysift.scan(make_sky().hdu(), noise_map=np.full((640, 640), 1.5e-4))
    assert table["is_complex"].sum() == skysift.scan(make_sky().hdu())["is_complex"].sum() >= 8


def test_a_pattern_pairs_maps_with_the_mosaics_of_a_directory(tmp_path):
    mosaic, noise = (
        save_hdu(make_sky().hdu(), tmp_path / "a.fits.gz"),
        save_hdu(make_noise_hdu(2), tmp_path / "a.rms.fits"),
    )
    inputs = list_inputs(tmp_path, "{stem}.rms.fits")
    assert [(item.file, item.noise) for item in inputs] == [(str(mosaic), str(noise))]
    assert list_inputs(mosaic, "/maps/{stem}.fits")[0].noise == "/maps/a.fits"
    assert list_inputs(mosaic, "{folder}/rms.fits")[0].noise == str(tmp_path / "rms.fits")
    table = skysift.scan(tmp_path, noise_map="{stem}.rms.fits", tile_size=256)
    assert_same_table(table, skysift.scan(mosaic, noise_map=noise))


def test_a_map_is_read_in_the_unit_of_its_image_and_is_blank_where_not_positive():
    hdu = make_noise_hdu(1000, "mJy/beam")
    hdu.data[0, :2] = 0, -1
    noise = open_noise_map(hdu, open_image(make_sky().hdu())).read(slice(0, 1), slice(0, 4))
    np.testing.assert_allclose(noise[0], [np.nan, np.nan, 1.5e-4, 1.5e-4], rtol=0.01)


@pytest.mark.parametrize(("noise_unit", "image_unit"), [("mJy", "Jy/beam"), ("MJY/BEAM", "Jy/bm")])
def test_the_unit_of_a_map_does_not_change_the_candidates(noise_unit, image_unit):
    hdu = make_sky().hdu()
    expected = skysift.scan(hdu, noise_map=make_noise_hdu())
    hdu.header["BUNIT"] = image_unit
    table = skysift.scan(hdu, noise_map=make_noise_hdu(1000, noise_unit))
    assert table["is_complex"].sum() >= 8
    np.testing.assert_allclose(table["complexity"], expected["complexity"], rtol=1e-3)


def test_a_map_in_an_incompatible_unit_is_rejected():
    with pytest.raises(SkysiftError, match=r"noise map .* 'K' cannot be converted to 'Jy/beam'"):
        skysift.scan(make_sky().hdu(), noise_map=make_noise_hdu(unit="K"))


@pytest.mark.parametrize(
    ("noise_map", "message"),
    [
        (np.ones((10, 20)), "has 20 × 10 pixels, not 640 × 640"),
        (np.zeros((640, 640)), "has no positive value"),
        ("/nowhere/rms.fits", "noise map cannot be used: /nowhere/rms.fits: no such file"),
        ([np.ones((9, 9))] * 2, r"images \(1\) and noise maps \(2\) differ"),
    ],
)
def test_a_map_that_does_not_fit_is_named(noise_map, message):
    with pytest.raises(SkysiftError, match=message):
        skysift.scan(make_sky().hdu(), measure="gzip", noise_map=noise_map)
