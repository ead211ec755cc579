"""Overlays are aligned with the radio image. Astropy's WCS gives the expected positions."""

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from PIL import Image

from skysift.errors import SkysiftError
from skysift.io.images.reader import open_image
from skysift.io.images.stores import FitsStore
from skysift.visualization import overlays as overlays_module
from skysift.visualization.contours import choose_contour_levels, trace_contours
from skysift.visualization.overlays import OverlaySet
from skysift.visualization.stamp_reader import Stamp
from skysift.visualization.stamps import StampGrid, read_stamp
from skysift.visualization.thumbnails import render_overlay_thumbnail

CENTRE = SkyCoord(0.002, -55, unit="deg")
SOURCE = CENTRE.spherical_offsets_by(31 * u.arcsec, 17 * u.arcsec)


def make_hdu(*, side=160, pixel_arcsec=2.0, angle=0, flip=1, frame="icrs", centre=CENTRE):
    """Return an image around ``centre``, with a Gaussian at SOURCE."""
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = ["GLON-TAN", "GLAT-TAN"] if frame == "galactic" else ["RA---SIN", "DEC--SIN"]
    if frame == "fk4":
        wcs.wcs.radesys, wcs.wcs.equinox = "FK4", 1950
    reference = centre.transform_to(frame).spherical
    wcs.wcs.crval, wcs.wcs.crpix = [reference.lon.deg, reference.lat.deg], [side / 2 + 3, side / 2 - 2]
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    wcs.wcs.cd = np.array([[cos, -sin], [sin, cos]]) @ np.diag([-flip, 1]) * pixel_arcsec / 3600
    x, y = wcs.world_to_pixel(SOURCE)
    rows, columns = np.indices((side, side))
    pixels = np.exp(-0.5 * (np.hypot(columns - x, rows - y) * pixel_arcsec / 6) ** 2)
    pixels += np.random.default_rng(0).normal(0, 0.001, pixels.shape)
    return fits.PrimaryHDU(pixels.astype(np.float32), wcs.to_header())


def make_stamp(hdu, step=1):
    image, grid = open_image(hdu), StampGrid(30, 34, 96 // step, step)
    x0, y0 = (grid.get_bin_centres(start)[0] for start in (grid.left, grid.top))
    return Stamp(read_stamp(image, grid), x0, y0, step, image, None, np.nan, None)


def compute_centroid(weights):
    """Return the centroid's column and row, as fractions of the side."""
    rows, columns = (np.indices(weights.shape) + 0.5) / len(weights)
    return np.array([np.average(axis, weights=weights) for axis in (columns, rows)])


@pytest.mark.parametrize(
    ("radio", "other", "step"),
    [
        ({}, {}, 1),
        ({}, {"angle": 37}, 1),
        ({}, {"flip": -1}, 1),
        ({}, {"pixel_arcsec": 0.3, "side": 900}, 1),
        ({}, {"pixel_arcsec": 4.5}, 1),
        ({}, {"frame": "galactic"}, 1),
        ({}, {"frame": "fk4"}, 1),
        ({"frame": "galactic", "angle": 200, "flip": -1}, {"angle": 15, "pixel_arcsec": 1.375}, 2),
    ],
)
def test_a_point_has_the_same_sky_position_in_both_images(radio, other, step):
    hdu = make_hdu(**radio)
    stamp = make_stamp(hdu, step)
    expected = (np.array(WCS(hdu.header).world_to_pixel(SOURCE)) + 0.5 - [30, 34]) / 96
    (overlay,) = OverlaySet(make_hdu(**other)).find_covering(stamp)
    pixels = overlay.reproject_onto(stamp).pixels
    assert compute_centroid(np.fmax(pixels - 0.05, 0)) == pytest.approx(expected, abs=0.05 / 96)

    expected[1] = 1 - expected[1]  # A thumbnail has the last row at the top.
    (line,) = trace_contours(stamp, np.array([0.3]))
    assert (line.min(axis=0) + line.max(axis=0)) / 2 == pytest.approx(expected, abs=0.1 / 96)
    red, _, blue = np.asarray(render_overlay_thumbnail(stamp, pixels, size=384), float).transpose(2, 0, 1)
    is_near = np.hypot(*(np.indices(red.shape) / 384 - expected[::-1, None, None])) < 0.2
    assert compute_centroid(is_near * (blue > 150)) == pytest.approx(expected, abs=0.5 / 96)
    assert compute_centroid(is_near * (red - blue > 80)) == pytest.approx(expected, abs=1 / 96)


def test_contours_start_at_three_sigma():
    levels = choose_contour_levels(make_stamp(make_hdu()))
    assert levels[0] == pytest.approx(0.003, rel=0.2)
    assert 0.25 < levels[-1] < 1


def test_a_directory_is_opened_once_and_read_only_near_the_candidate(tmp_path, monkeypatch):
    make_hdu(side=40).writeto(tmp_path / "a-partial.fits")
    make_hdu(side=1200).writeto(tmp_path / "b-large.fits")
    make_hdu(centre=SkyCoord(0.002, -54, unit="deg")).writeto(tmp_path / "c-distant.fits")
    blank = make_hdu()
    blank.data[:] = np.nan
    blank.writeto(tmp_path / "d-blank.fits")
    Image.new("L", (8, 8)).save(tmp_path / "preview.png")
    overlays, stamp, reads = OverlaySet(tmp_path), make_stamp(make_hdu()), []
    read = FitsStore.read

    def record_read(store, rows, columns):
        pixels = read(store, rows, columns)
        reads.append(pixels.size)
        return pixels

    monkeypatch.setattr(FitsStore, "read", record_read)
    monkeypatch.delattr(overlays_module, "open_image")
    large, partial = (overlay.reproject_onto(stamp) for overlay in overlays.find_covering(stamp))
    assert (large.name, partial.name) == ("b-large.fits", "a-partial.fits")
    assert np.isfinite(large.pixels).all()
    assert np.isfinite(partial.pixels).mean() == pytest.approx((40 / 96) ** 2, rel=0.1)
    assert 0 < sum(reads) < 0.03 * 1200**2


def test_each_band_of_a_cube_is_an_overlay(tmp_path):
    hdu = make_hdu()
    fits.writeto(tmp_path / "grz.fits", hdu.data * np.array([1, 2, 3])[:, None, None], hdu.header)
    stamp = make_stamp(hdu)
    bands = [overlay.reproject_onto(stamp) for overlay in OverlaySet(tmp_path).find_covering(stamp)]
    assert [band.name for band in bands] == ["grz.fits [0]", "grz.fits [1]", "grz.fits [2]"]
    assert [band.pixels.max() for band in bands] == pytest.approx([1, 2, 3], rel=0.05)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("missing.fits", lambda path: None, "(?i)no such file"),
        ("empty", lambda path: path.mkdir(), "no FITS"),
        ("text.fits", lambda path: path.write_text("<html>Not found</html>"), "a web page"),
        ("plain.fits", lambda path: fits.writeto(path, np.ones((9, 9))), "needs sky coordinates"),
        ("colour.png", lambda path: Image.new("RGB", (8, 8)).save(path), "needs sky coordinates"),
        ("cube.fits", lambda path: fits.writeto(path, np.ones((9, 9, 9)), make_hdu().header), "8 planes"),
    ],
)
def test_an_invalid_overlay_is_named_with_the_cause(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(SkysiftError, match=cause) as error:
        OverlaySet([make_hdu(), tmp_path / name])
    assert name in str(error.value)
