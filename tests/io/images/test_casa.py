import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import casa_formats_io
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import vstack
from numpy.testing import assert_allclose, assert_array_equal

import skysift
from skysift.errors import SkysiftError, suppress_warnings
from skysift.io.images import casa
from skysift.io.images.reader import list_images, open_image
from tests.io.fits_builders import write_fits

FIXTURES = Path(__file__).parent / "casa"


@pytest.mark.parametrize(("plane", "beam_major"), [(0, 10), (2, 12), ("1,1", 16)])
def test_casa_image_equals_its_casacore_export(plane, beam_major):
    image, expected = (open_image(FIXTURES / name, plane=plane) for name in ("masked.image", "masked.fits"))
    assert np.isnan(expected.read()).sum() == 78
    assert_array_equal(image.read(), expected.read(), strict=True)
    corners = [0, 25, 0, 25], [0, 0, 20, 20]
    assert_allclose(image.sky.to_icrs(*corners), expected.sky.to_icrs(*corners), rtol=0, atol=1e-9)
    assert (image.unit, image.notes) == ("mJy/beam", expected.notes)
    assert image.frequency_hz == pytest.approx(expected.frequency_hz, abs=0.01)
    assert image.beam.describe() == f"{beam_major}″ × 6″ at 28.6°"
    assert dict(image.observation.cards)["TELESCOP"] == "ALMA"


def test_casa_regions_are_read_in_chunks_from_many_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(casa, "_CHUNK_PIXELS", 70)
    path = shutil.copytree(FIXTURES / "masked.image", tmp_path / "a.image")
    image = pickle.loads(pickle.dumps(open_image(path, plane=1)))
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda y: image.read(slice(y, y + 1), slice(3, 22)), range(21)))
    assert_array_equal(np.concatenate(rows), fits.getdata(FIXTURES / "masked.fits")[1, 0, :, 3:22])
    assert casa._open_arrays(image.store)[0].chunksize == (1, 1, 5, 14)


def test_casa_images_are_listed_with_files(tmp_path):
    path = shutil.copytree(FIXTURES / "masked.image", tmp_path / "b.image")
    (tmp_path / "c.ms").mkdir()
    (tmp_path / "c.ms/table.info").write_text("Type = Measurement Set\n")
    assert list_images(path) == [path]
    assert list_images([write_fits(tmp_path / "a.fits").parent]) == [tmp_path / "a.fits", path]


def test_invalid_casa_images_are_rejected(tmp_path):
    with pytest.raises(SkysiftError, match=r"complex\.image: the CASA image has complex pixels"):
        open_image(FIXTURES / "complex.image")
    with pytest.raises(SkysiftError, match="3 planes along FREQ"):
        open_image(FIXTURES / "masked.image")
    path = shutil.copytree(FIXTURES / "masked.image", tmp_path / "a.image")
    image = open_image(path, plane=0)
    assert image.compute_fingerprint() == open_image(FIXTURES / "masked.image", plane=0).compute_fingerprint()
    (path / "table.f0_TSM0").write_bytes(bytes(100))
    with pytest.raises(SkysiftError, match=r"a\.image: the file was replaced"):
        image.read()
    with pytest.raises(SkysiftError, match=r"a\.image: the CASA image is truncated or damaged"):
        open_image(path, plane=0)


@pytest.mark.parametrize("name", ["kat7.image", "SWIFT_554620-130504.image"])
def test_real_casa_image_gives_the_table_of_its_fits_equivalent(data, tmp_path, name):
    path = data / "casa" / name
    with suppress_warnings():
        keywords = casa_formats_io.getdesc(str(path))["_keywords_"]
        header = casa_formats_io.coordsys_to_astropy_wcs(keywords["coords"]).to_header()
        pixels = casa_formats_io.image_to_dask(str(path)).compute()
    major, minor, angle = (quantity["value"] for quantity in keywords["imageinfo"]["restoringbeam"].values())
    header.update(BMAJ=major / 3600, BMIN=minor / 3600, BPA=angle, BUNIT=keywords["units"])
    fits.writeto(tmp_path / "a.fits", pixels, header)
    ra, dec = open_image(tmp_path / "a.fits").sky.to_icrs(*np.mgrid[32:256:48, 32:256:48].reshape(2, -1))
    table, expected = (
        vstack(
            [skysift.scan(source), skysift.score(source, catalog={"ra": ra, "dec": dec})],
            metadata_conflicts="silent",
        )
        for source in (path, tmp_path / "a.fits")
    )
    assert len(table) == len(expected) >= 25
    for column in set(table.colnames) - {"file"}:
        if table[column].dtype.kind == "f":
            assert_allclose(table[column], expected[column], rtol=1e-5, atol=1e-6, err_msg=column)
        else:
            assert_array_equal(table[column], expected[column], err_msg=column)
