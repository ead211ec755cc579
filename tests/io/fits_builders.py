"""Small images and headers for the tests of this package."""

import gzip

import numpy as np
from astropy.io import fits

SKY = {
    "CTYPE1": "RA---SIN",
    "CTYPE2": "DEC--SIN",
    "CRVAL1": 150.0,
    "CRVAL2": 30.0,
    "CRPIX1": 21.0,
    "CRPIX2": 11.0,
    "CDELT1": -2 / 3600,
    "CDELT2": 2 / 3600,
    "RADESYS": "ICRS",
}
BEAM = {"BMAJ": 8 / 3600, "BMIN": 6 / 3600, "BPA": 30.0}


def make_noise(shape=(40, 50), seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def make_header(base=SKY, **cards):
    """``base`` with ``cards`` added, or removed where they are None."""
    return fits.Header([(key, value) for key, value in (base | cards).items() if value is not None])


def write_fits(path, data=None, base=SKY, **cards):
    fits.PrimaryHDU(make_noise() if data is None else data, make_header(base, **cards)).writeto(
        path, overwrite=True
    )
    return path


def set_card(path, keyword, value, occurrence=0):
    """Overwrite a card's value in the file, as text, without Astropy checking it."""
    content, name = path.read_bytes(), f"{keyword:8}=".encode()
    at = [i for i in range(0, len(content), 80) if content.startswith(name, i)][occurrence]
    path.write_bytes(content[:at] + (name + f" {value:>20}".encode()).ljust(80) + content[at + 80 :])
    return path


def gzip_file(path):
    compressed = path.with_name(path.name + ".gz")
    compressed.write_bytes(gzip.compress(path.read_bytes(), 1))
    return compressed


def write_compressed_fits(path, data, tile_shape=None, method="GZIP_2", **options):
    """Tile-compress, by default without loss."""
    options.setdefault("quantize_level", 0)
    hdu = fits.CompImageHDU(
        data, make_header(**BEAM), compression_type=method, tile_shape=tile_shape, **options
    )
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(path, overwrite=True)
    return path
