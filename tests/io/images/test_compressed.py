import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from astropy.io import fits
from astropy.io.fits.hdu.compressed._quantization import Quantize

from skysift.io.images import compressed
from skysift.io.images.reader import open_image


def test_no_tile_is_decoded_while_astropy_fills_its_dither_table(tmp_path, monkeypatch):
    """Astropy fills the table during the first call in a process, and does not lock it."""
    pixels = np.random.default_rng(0).normal(size=(1, 64)).astype("f4")
    paths = [tmp_path / f"{index}.fits" for index in range(3)]
    for path in paths:
        fits.CompImageHDU(pixels, quantize_method=1, dither_seed=1).writeto(path)
    events, decode_quantized = [], Quantize.decode_quantized

    def decode_slowly(*args):
        events.append("start")
        time.sleep(0.1)
        events.append("stop")
        return decode_quantized(*args)

    monkeypatch.setattr(Quantize, "decode_quantized", decode_slowly)
    compressed._initialise_dither_table.cache_clear()
    with ThreadPoolExecutor(3) as executor:
        results = list(executor.map(lambda path: open_image(path).read(), paths))
    assert events[:2] == ["start", "stop"]
    np.testing.assert_array_equal(results, [fits.getdata(paths[0])] * 3)
