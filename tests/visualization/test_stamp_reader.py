import gc

import numpy as np
import pytest
from astropy.table import Table

import skysift
from skysift.errors import SkysiftError
from skysift.io.images.reader import open_image
from skysift.measures.base import ScoreMap
from skysift.visualization import stamps
from skysift.visualization.stamp_reader import StampReader
from skysift.visualization.stamps import StampGrid, read_stamp, sample_map
from tests.search.skies import EACH_MEASURE, make_sky, save_hdu, to_sky_positions


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_a_stamp_holds_the_pixels_around_its_candidate(measure):
    table = skysift.scan(make_sky().hdu(), measure=measure)[:3]
    gc.collect()
    row = table[0]
    stamp = StampReader.from_table(table).read_stamp(row, width_pix=21)
    left, top = int(stamp.x0), int(stamp.y0)
    assert (left + 10, top + 10) == pytest.approx((row["x"], row["y"]), abs=0.5)
    np.testing.assert_array_equal(stamp.pixels, make_sky().pixels[top : top + 21, left : left + 21])
    assert stamp.beam.major_pix == pytest.approx(3)
    assert stamp.bits.shape == (21, 21)
    assert np.nanmax(StampReader.from_table(table).read_stamp(row).bits) > 0
    assert len(StampReader.from_table(table).read_stamp(row, with_map=False).pixels) >= max(60, row["size"])


@pytest.mark.parametrize("width", [40, 41, 1000, 1601])
def test_stamps_and_maps_share_a_grid_at_any_binning(width, monkeypatch):
    monkeypatch.setattr(stamps, "_STRIP_PIXELS", 100_000)
    y, x = np.mgrid[:2000, :2000].astype("f4")
    ramp = x + 3 * y
    grid = StampGrid.from_centre(1000.2, 990.7, width)
    pixels = read_stamp(open_image(ramp), grid)
    assert pixels.shape == (grid.side, grid.side)
    assert pixels.mean() == pytest.approx(1000.2 + 3 * 990.7, abs=2)
    np.testing.assert_allclose(
        pixels, grid.get_bin_centres(grid.left) + 3 * grid.get_bin_centres(grid.top)[:, None], rtol=1e-5
    )
    np.testing.assert_allclose(sample_map(ScoreMap(ramp[2::8, 5::8], 8, 5, 2), grid), pixels, rtol=1e-5)


def test_a_stamp_is_blank_outside_its_image():
    stamp = read_stamp(open_image(make_sky().pixels), StampGrid.from_centre(0, 0, 1024))
    assert np.isnan(stamp[:255]).all()
    assert np.isfinite(stamp[256:, 256:]).all()


def test_rows_and_tables_without_an_image_say_why(tmp_path):
    path = save_hdu(make_sky().hdu(), tmp_path / "sky.fits")
    table = skysift.score(
        path, catalog=Table(to_sky_positions(make_sky(), [300, -900], [300, 300])), measure="gzip"
    )
    with pytest.raises(SkysiftError, match="lies on no usable image"):
        StampReader.from_table(table).read_stamp(table[1])
    path.unlink()
    with pytest.raises(SkysiftError, match=r"sky\.fits: no such file"):
        StampReader.from_table(table).read_stamp(table[0])
    with pytest.raises(SkysiftError, match="did not come from skysift"):
        StampReader.from_table(Table({"x": [1]}))
