import gzip
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.nddata import CCDData, Cutout2D, NDData
from astropy.wcs import WCS
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as PillowImage

from skysift.errors import SkysiftError
from skysift.io import files
from skysift.io.cache import BlockCache
from skysift.io.images import compressed as tiled_module
from skysift.io.images.reader import list_images, open_image
from tests.io.fits_builders import (
    BEAM,
    SKY,
    gzip_file,
    make_header,
    make_noise,
    set_card,
    write_compressed_fits,
    write_fits,
)

STOKES = {"CTYPE4": "STOKES", "CRVAL4": 1.0, "CDELT4": 1.0, "CRPIX4": 1.0}


def assert_is_the_plain_image(image):
    assert_array_equal(image.read(), make_noise())
    assert_array_equal(image.read(slice(3, 17), slice(30, 50)), make_noise()[3:17, 30:50])
    assert_allclose(image.sky.to_icrs(20, 10), (150, 30), atol=1e-10)
    assert image.sky.pixel_arcsec == pytest.approx(2)


def test_a_plain_image(tmp_path):
    image = open_image(write_fits(tmp_path / "a.fits", BUNIT="JY/BEAM"))
    assert_is_the_plain_image(image)
    pixels = image.read(slice(1, 9), slice(2, 7))
    assert pixels.dtype == np.dtype("=f4")
    assert pixels.flags.c_contiguous
    assert pixels.flags.writeable
    assert (image.shape, image.unit, image.origin) == ((40, 50), "JY/BEAM", "lower")
    assert image.file == str(tmp_path / "a.fits")


def test_degenerate_axes_even_with_unusable_cards(tmp_path):
    extra = {"CTYPE3": "FREQ-XYZ", "CDELT3": 0.0, "CUNIT3": "furlongs", **STOKES}
    assert_is_the_plain_image(open_image(write_fits(tmp_path / "a.fits", make_noise()[None, None], **extra)))


@pytest.mark.parametrize(("x", "y", "other"), [(1, 3, 2), (2, 3, 1), (1, 2, 3)])
@pytest.mark.parametrize("compress", [lambda path: path, gzip_file])
def test_sky_axes_are_found_by_type(tmp_path, x, y, other, compress):
    cards = {
        key[:-1] + str({"1": x, "2": y}[key[-1]]): value for key, value in SKY.items() if key[-1] in "12"
    }
    cube = np.stack([make_noise(seed=1), make_noise(), make_noise(seed=2)], axis=3 - other)
    path = compress(write_fits(tmp_path / "a.fits", cube, cards, **{f"CTYPE{other}": "FREQ"}))
    assert_is_the_plain_image(open_image(path, plane=1))


@pytest.mark.parametrize("plane", [None, 3, -1, "1,1"])
def test_a_cube_requires_a_valid_plane(tmp_path, plane):
    path = write_fits(tmp_path / "cube.fits", make_noise((3, 40, 50)), CTYPE3="FREQ")
    with pytest.raises(SkysiftError, match=r"cube.fits: this cube has 3 planes along FREQ: .* `plane=N`"):
        open_image(path, plane=plane)


def test_stokes_i_is_the_default_at_any_index(tmp_path):
    cube = make_noise((4, 1, 40, 50))
    assert_array_equal(open_image(write_fits(tmp_path / "a.fits", cube, **STOKES)).read(), cube[0, 0])
    path = write_fits(tmp_path / "b.fits", cube, **STOKES | {"CRVAL4": 4.0, "CDELT4": -1.0})
    assert_array_equal(open_image(path).read(), cube[3, 0])
    assert_array_equal(open_image(path, plane=1).read(), cube[1, 0])
    with pytest.raises(SkysiftError, match="4 planes along STOKES"):  # RR, LL, RL, LR
        open_image(write_fits(tmp_path / "c.fits", cube, **STOKES | {"CRVAL4": -1.0, "CDELT4": -1.0}))


def test_channel_and_polarisation(tmp_path):
    cube = make_noise((2, 3, 40, 50))
    path = write_fits(tmp_path / "a.fits", cube, CTYPE3="FREQ", **STOKES)
    assert_array_equal(open_image(path, plane=2).read(), cube[0, 2])
    assert_array_equal(open_image(path, plane="2,1").read(), cube[1, 2])
    assert open_image(path, plane=(2, 1)).notes == ("plane 2 of 3 along FREQ", "plane 1 of 2 along STOKES")
    assert_is_the_plain_image(open_image(write_fits(tmp_path / "flat.fits"), plane=2))


def test_choosing_the_hdu(tmp_path):
    table = fits.BinTableHDU.from_columns([fits.Column("a", "E", array=[1.0])])
    science, error = (
        fits.ImageHDU(make_noise(), make_header(), name="SCI"),
        fits.ImageHDU(make_noise(seed=1), name="ERR"),
    )
    hdus = fits.HDUList([fits.PrimaryHDU(header=make_header(BEAM)), table, science, error])
    hdus.writeto(path := tmp_path / "a.fits")
    for source in (path, hdus):
        assert_is_the_plain_image(open_image(source))
        assert open_image(source).beam.major == pytest.approx(8)
        for choice in (3, "3", "err"):
            assert_array_equal(open_image(source, hdu=choice).read(), make_noise(seed=1))
        with pytest.raises(SkysiftError, match=r"no image in HDU 1; .* 1 \(table\), 2 \(SCI: image\)"):
            open_image(source, hdu=1)


@pytest.mark.parametrize("name", ["a.FITS", "a.imfits", "a.ICL001", "a", "a.png", "é b.fit"])
def test_format_detection_ignores_the_suffix(tmp_path, name):
    path = write_fits(tmp_path / "first.fits").rename(tmp_path / name)
    assert list_images(tmp_path) == [path]
    assert_is_the_plain_image(open_image(path))
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert_is_the_plain_image(open_image(path))


@pytest.mark.parametrize("tile_shape", [None, (7, 11), (40, 50)])
def test_tile_compression(tmp_path, tile_shape):
    image = open_image(write_compressed_fits(tmp_path / "a.fz", make_noise(), tile_shape))
    assert_is_the_plain_image(image)
    assert image.beam.major == pytest.approx(8)


@pytest.mark.parametrize("method", ["RICE_1", "GZIP_1", "HCOMPRESS_1"])
def test_quantised_tiles_with_blanks_agree_with_astropy(tmp_path, method):
    data = make_noise((2, 300, 1300))
    data[1, 5:9, 100:300] = np.nan if method != "HCOMPRESS_1" else 1 + data[0, 5:9, 100:300]
    path = write_compressed_fits(
        tmp_path / "a.fz", data, (1, 64, 100), method, quantize_level=16, quantize_method=1
    )
    region = slice(3, 290), slice(95, 1207)
    assert_array_equal(open_image(path, plane=1).read(*region), fits.getdata(path)[1][region])


def test_only_the_tiles_needed_are_decompressed_and_only_once(tmp_path, monkeypatch):
    image, decoded = (
        open_image(write_compressed_fits(tmp_path / "a.fz", make_noise((900, 2500)), (300, 300))),
        [],
    )
    decode = tiled_module.TiledStore._decode_block
    monkeypatch.setattr(
        tiled_module.TiledStore, "_decode_block", lambda *a: decoded.append(a[2:]) or decode(*a)
    )
    for _ in range(2):
        image.read(slice(320, 400), slice(1500, 2450))
    assert decoded == [(300, 1200), (300, 2400)]


def test_a_backward_gzip_read_resumes_at_a_restart_point(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 2**14)
    monkeypatch.setattr(files, "BLOCKS", BlockCache(2**15))
    data = make_noise((600, 256))
    plain = write_fits(tmp_path / "a.fits", data, **BEAM).read_bytes()
    path = tmp_path / "a.fits.gz"
    path.write_bytes(gzip.compress(plain[:100_001]) + gzip.compress(plain[100_001:]))  # as bgzip does
    image, inflated_indices, inflate = open_image(path), [], files._GzipIndex._inflate
    assert_array_equal(image.read(), data)
    monkeypatch.setattr(
        files._GzipIndex, "_inflate", lambda self, n: inflated_indices.append(n) or inflate(self, n)
    )
    assert_array_equal(image.read(slice(400, 410), slice(0, 9)), data[400:410, :9])
    assert inflated_indices == [24, 25, 26]


def test_a_rewritten_file_is_not_served_from_the_cache(tmp_path):
    for seed in (1, 2):
        path = gzip_file(write_fits(tmp_path / "a.fits", make_noise(seed=seed)))
        os.utime(path, (seed, seed))
        assert_array_equal(open_image(path).read(), make_noise(seed=seed))


@pytest.mark.parametrize("kind", ["uint8", "int16", "int32", "int64"])
def test_scaled_integers_equal_their_float32_equivalent(tmp_path, kind):
    stored = np.random.default_rng(0).integers(1, 200, (40, 50)).astype(kind)
    stored[3, 4] = 0
    equivalent = np.where(stored == 0, np.nan, stored * 1e-4 - 0.01).astype(np.float32)
    hdu = fits.PrimaryHDU(stored)
    hdu.header.update(BSCALE=1e-4, BZERO=-0.01, BLANK=0)
    hdu.writeto(path := tmp_path / "a.fits")
    assert_array_equal(open_image(path).read(), equivalent, strict=True)
    with fits.open(path, do_not_scale_image_data=True) as hdus:
        assert_array_equal(open_image(hdus).read(), equivalent)
    with fits.open(path) as hdus:
        assert_allclose(open_image(hdus).read()[4:], equivalent[4:], atol=1e-8)


@pytest.mark.parametrize(
    ("stored", "read"), [(">f8", "f8"), (">f4", "f4"), ("u1", "u1"), ("u2", "f4"), ("i1", "f4"), ("u4", "f4")]
)
def test_types(tmp_path, stored, read):
    data = np.random.default_rng(0).integers(0, 120, (40, 50)).astype(stored)
    path = write_fits(tmp_path / "a.fits", data)
    with fits.open(path) as hdus:
        for source in (path, data, hdus):
            assert_array_equal(open_image(source).read(), data.astype(read), strict=True)


@pytest.mark.parametrize("factor", [1e-30, 1e-6, 1e3, 1e30])
def test_fill_detection_is_scale_invariant(tmp_path, factor):
    data = make_noise() * np.float32(factor)
    expected = data.copy()
    data[:3], expected[:3] = 0, np.nan
    assert_array_equal(open_image(write_fits(tmp_path / "a.fits", data)).read(), expected)


def test_blank_card_on_floats_is_ignored(tmp_path):
    data = make_noise()
    data[0, 0] = -1
    path = write_fits(tmp_path / "a.fits", data, BLANX=-1)
    path.write_bytes(path.read_bytes().replace(b"BLANX", b"BLANK"))
    assert_array_equal(open_image(path).read(), data)


def test_nonstandard_cards_and_missing_padding(tmp_path):
    path = write_fits(tmp_path / "a.fits", OBJECT="END     x", HISTORY="tabs")
    set_card(path, "CRVAL1", "1.5e2")
    set_card(path, "CRVAL2", "'30.0'")
    set_card(path, "CDELT2", "5.555555555555556D-4")
    content = path.read_bytes().replace(b"tabs", b"\t\xb0\0\n")
    path.write_bytes(content[: 2880 + 40 * 50 * 4])  # no padding at the end
    assert_is_the_plain_image(open_image(path))


def test_raster_modes(tmp_path):
    grey = np.random.default_rng(0).integers(0, 256, (20, 30), dtype=np.uint8)
    palette = PillowImage.fromarray(255 - grey).convert("P")
    palette.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    forms = [palette, *(PillowImage.fromarray(grey).convert(mode) for mode in ("L", "LA", "RGB", "RGBA"))]
    for raster in forms:
        raster.save(tmp_path / "a.png")
        image = open_image(tmp_path / "a.png")
        assert_array_equal(image.read(), grey, strict=True)
        assert (image.origin, image.sky, image.beam) == ("upper", None, None)
    PillowImage.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    assert_array_equal(open_image(tmp_path / "deep.png").read(), grey * np.float32(257), strict=True)
    PillowImage.fromarray(grey).convert("RGB").save(tmp_path / "a.JPG", quality=100)
    assert_allclose(open_image(tmp_path / "a.JPG").read().astype(int), grey, atol=3)


def test_transparent_pixels_are_blank(tmp_path):
    both = np.random.default_rng(0).integers(1, 256, (20, 30, 2), dtype=np.uint8)
    both[:4, :, 1] = 0
    PillowImage.fromarray(both).save(tmp_path / "a.png")
    assert_array_equal(open_image(tmp_path / "a.png").read(), np.where(both[..., 1], both[..., 0], np.nan))


def test_images_in_memory():
    wcs, data = WCS(make_header()), make_noise()
    ccd = CCDData(data, wcs=wcs, unit="Jy", meta={"bmaj": 8 / 3600})
    hdu = fits.PrimaryHDU(data, make_header(**BEAM))
    for source in (
        hdu,
        ccd,
        NDData(data, wcs=wcs, meta=make_header(BEAM)),
        NDData(data, meta=make_header(**BEAM)),
    ):
        image = open_image(source, name="mine")
        assert_is_the_plain_image(image)
        assert (image.file, image.path, image.beam.major) == ("mine", None, pytest.approx(8))
    cutout = open_image(Cutout2D(data, (20, 10), 5, wcs=wcs))
    assert_allclose(cutout.sky.to_icrs(2, 2), (150, 30))
    assert open_image(data * u.mJy).unit == "mJy"


def test_masked_pixels_are_blank_and_the_input_is_unmodified():
    data = make_noise()
    data[:2] = 0
    before, mask = data.copy(), data > 1
    for source in (np.ma.array(data, mask=mask), NDData(data, mask=mask)):
        assert_array_equal(np.isnan(open_image(source).read()), mask | (data == 0))
    assert_array_equal(data, before)


def test_reading_past_the_edge():
    image, padded = open_image(make_noise()), np.pad(make_noise(), 100, constant_values=np.nan)
    for top, left in [(-5, -5), (35, 45), (-30, 10), (60, 60), (10, -12), (-12, 70)]:
        expected = padded[top + 100 : top + 112, left + 100 : left + 112]
        assert_array_equal(image.read_padded(slice(top, top + 12), slice(left, left + 12)), expected)


def test_pickles_without_pixels_and_reads_from_many_threads(tmp_path):
    data = make_noise((500, 400))
    PillowImage.fromarray(grey := (data > 0).astype(np.uint8)).save(tmp_path / "a.png")
    plain = write_fits(tmp_path / "a.fits", data)
    for path in (plain, gzip_file(plain), write_compressed_fits(tmp_path / "a.fz", data), tmp_path / "a.png"):
        compressed = pickle.dumps(open_image(path))
        assert len(compressed) < 3000
        with ThreadPoolExecutor(4) as pool:
            bands = pool.map(
                pickle.loads(compressed).read, [slice(top, top + 20) for top in range(0, 500, 20)]
            )
        assert_array_equal(np.concatenate(list(bands)), grey if path.suffix == ".png" else data)


def test_reading_writes_nothing_to_the_input_directory(tmp_path):
    path = gzip_file(write_fits(tmp_path / "a.fits"))
    before = sorted(tmp_path.iterdir())
    tmp_path.chmod(0o555)
    try:
        assert_is_the_plain_image(open_image(path))
        assert sorted(tmp_path.iterdir()) == before
    finally:
        tmp_path.chmod(0o755)


def test_listing(tmp_path):
    for name in ("b.FITS", "a.png", "c.fits.gz", "._a.png", "labels.csv"):
        (tmp_path / name).write_text("x")
    (tmp_path / "inner.fits").mkdir()
    assert [path.name for path in list_images(str(tmp_path))] == ["a.png", "b.FITS", "c.fits.gz"]
    hdus = fits.HDUList([fits.PrimaryHDU(make_noise())])
    listed = list_images([make_noise((3, 8, 9)), (hdus, tmp_path / "missing.fits"), make_noise((1, 1, 8, 9))])
    assert [getattr(each, "shape", each) for each in listed[:3] + listed[5:]] == [(8, 9)] * 4
    assert listed[3] is hdus
    assert listed[4] == tmp_path / "missing.fits"


def test_an_obit_wide_band_image_is_its_first_plane(tmp_path):
    planes = np.stack([make_noise(seed=seed) for seed in range(4)])
    path = write_fits(tmp_path / "meerkat.fits", planes[None], CTYPE3="SPECLNMF", CTYPE4="STOKES")
    assert_array_equal(open_image(path).read(), planes[0])
    assert open_image(path).notes == ("plane 0 of 4 along SPECLNMF (the wide-band intensity)",)
    assert_array_equal(open_image(path, plane=2).read(), planes[2])
