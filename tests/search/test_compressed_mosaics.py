"""A scan reads tiles and then the pixels of objects, but decodes each compressed block once."""

from astropy.io import fits

import skysift
from skysift.io.images.compressed import TiledStore
from skysift.search.mosaics import runner
from skysift.simulate.sky import simulate_sky


def test_a_mosaic_of_many_tiles_that_fits_the_cache_is_decoded_once(tmp_path, monkeypatch):
    sky, path = simulate_sky((600, 600), seed=1, n_complex=5), tmp_path / "mosaic.fits.fz"
    fits.CompImageHDU(sky.pixels, sky.header).writeto(path)
    origins, decode_block = [], TiledStore._decode_block
    monkeypatch.setattr(
        TiledStore, "_decode_block", lambda *args: origins.append(args[2:]) or decode_block(*args)
    )
    monkeypatch.setattr(runner, "LARGE_MOSAIC_TILES", 0)
    assert len(skysift.scan(path)) > 0
    assert len(origins) == len(set(origins)) > 1
