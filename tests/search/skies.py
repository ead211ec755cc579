"""Simulated skies and stand-ins shared by the tests of searches and runs."""

from functools import cache

import numpy as np
from astropy.io import fits
from astropy.wcs import WCS

from skysift.measures import MEASURES
from skysift.simulate.sky import simulate_sky

EACH_MEASURE = list(MEASURES)


@cache
def make_sky(seed=146, side=640, n_complex=9):
    """A small mosaic with bright complex sources, far apart. Callers must not change it."""
    return simulate_sky(
        (side, side),
        seed=seed,
        n_points=40,
        n_complex=n_complex,
        kinds=("jet",),
        size_beams=(7, 12),
        peak_snr=(40, 80),
    )


def crop_sky(sky, rows=slice(None), columns=slice(None), *, extra_noise=0.0):
    """A part of a sky as its own HDU, optionally with more noise, in units of the sky's own."""
    pixels = sky.pixels[rows, columns].copy()
    if extra_noise:
        pixels += extra_noise * simulate_sky(pixels.shape, seed=99).pixels
    header = sky.header.copy()
    header["CRPIX1"] -= columns.start or 0
    header["CRPIX2"] -= rows.start or 0
    return fits.PrimaryHDU(pixels, header)


def save_hdu(hdu, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    hdu.writeto(path, overwrite=True)
    return path


def get_complex_truth(sky):
    return sky.truth[sky.truth["kind"] != "point"]


def to_sky_positions(sky, x, y):
    """RA and Dec of pixels, by Astropy alone."""
    ra, dec = WCS(sky.header).celestial.pixel_to_world_values(np.asarray(x, float), np.asarray(y, float))
    return {"ra": ra, "dec": dec}


def assert_same_table(table, other):
    assert table.colnames == other.colnames
    for name in table.colnames:
        np.testing.assert_array_equal(np.asarray(table[name]), np.asarray(other[name]), err_msg=name)
