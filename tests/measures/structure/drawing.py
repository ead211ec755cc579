"""Small skies with unit noise, drawn source by source."""

import numpy as np
from astropy.io import fits

import skysift
from skysift.simulate.morphologies import add_stamp, render_source
from skysift.simulate.noise import make_correlated_noise

BEAM_PIX = 3.0
PIXEL_DEG = 1.8 / 3600


def make_noise(side, seed=0, beam=BEAM_PIX):
    return make_correlated_noise((side, side), beam, np.random.default_rng(seed))


def add_gaussian(image, x, y, peak, fwhm=BEAM_PIX, fwhm_y=None):
    radius = int(3 * max(fwhm, fwhm_y or 0))
    rows, columns = (
        slice(max(int(centre) - radius, 0), min(int(centre) + radius + 1, side))
        for centre, side in zip((y, x), image.shape, strict=True)
    )
    j, i = np.ogrid[rows, columns]
    image[rows, columns] += peak * 0.5 ** (4 * (((i - x) / fwhm) ** 2 + ((j - y) / (fwhm_y or fwhm)) ** 2))
    return image


def add_ring(image, x, y, peak, radius=12, width=3):
    image += peak * np.exp(-(((compute_radii(image, x, y) - radius) / width) ** 2))
    return image


def add_source(image, kind, x, y, peak, size_beams=12, seed=0, beam=BEAM_PIX):
    add_stamp(image, peak * render_source(kind, size_beams, beam, np.random.default_rng(seed)), x, y)
    return image


def compute_radii(image, x, y):
    j, i = np.ogrid[: image.shape[0], : image.shape[1]]
    return np.hypot(i - x, j - y)


def make_grid(side, step, seed=0):
    """Return well-separated positions on a jittered grid."""
    axis = np.arange(step // 2, side - step // 3, step)
    positions = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    return positions + np.random.default_rng(seed).uniform(-step / 6, step / 6, positions.shape)


def make_hdu(image, pixel_deg=PIXEL_DEG, projection="SIN", **cards):
    """Return ``image`` with a WCS, and a header beam of `BEAM_PIX` at the reference pixel."""
    header = {
        "CTYPE1": f"RA---{projection}", "CRVAL1": 150.0, "CRPIX1": image.shape[1] / 2, "CDELT1": -pixel_deg,
        "CTYPE2": f"DEC--{projection}", "CRVAL2": 0.0, "CRPIX2": image.shape[0] / 2, "CDELT2": pixel_deg,
        "BMAJ": BEAM_PIX * pixel_deg, "BMIN": BEAM_PIX * pixel_deg, "BPA": 0.0, "BUNIT": "Jy/beam",
    }  # fmt: skip
    return fits.PrimaryHDU(image.astype("f4"), fits.Header(header | cards))


def score_centre(image, beam="3px"):
    return skysift.score([image], beam=beam)[0]


def select_objects(image, beam="3px", **options):
    table = skysift.scan(image, beam=beam, **options)
    return table[table["is_complex"]]


def count_near(table, x, y, radius):
    return int((np.hypot(table["x"] - x, table["y"] - y) < radius).sum())
