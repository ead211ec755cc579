"""Files from many telescopes and programs, against Astropy and against what is known of each."""

import csv
import warnings

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from numpy.testing import assert_allclose, assert_array_equal

from skysift.coordinates.spherical import compute_separation_deg, match_nearest
from skysift.errors import SkysiftError
from skysift.io.catalogues.reader import read_catalogue
from skysift.io.images.reader import list_images, open_image

CARD, AIPS = "BMAJ card", "AIPS HISTORY"
#: Rows and columns, frame, the beam in pixels and its source, and the blank fraction.
IMAGES = {
    "Aegean/1904-66_SIN.fits": ((192, 192), "fk5", (3.6, 3.6), CARD, 0.402),
    "Aegean/1904-66_SIN.lb.fits": ((210, 266), "galactic", (3.4, 3.4), CARD, 0.574),
    "Aegean/1904-66_SIN_cube.fits": ((192, 192), "fk5", (3.6, 3.6), CARD, 0.402),
    "Aegean/MultiHDU.fits": ((192, 192), "fk5", (3.6, 3.6), CARD, 0.402),
    "Aegean/PD_2000_sub.fits": ((100, 100), "fk5", (6, 3), CARD, 0),
    "Halo-FDCA/A2744_JVLA.image.fits": ((384, 384), "fk5", (3.3, 3.3), CARD, 0),
    "LS2355/RACS-LOW.cropped.fits": ((720, 720), "icrs", (10, 10), CARD, 0),
    "PyBDSF/tbdsf_process_image.in_fits.pybdsf.ch0_I.fits": ((129, 129), "fk5", (2.6, 2.6), CARD, 0),
    "RACSRadioBowshocks/BS_zoom.HIP38430.fits": ((865, 953), "fk5", (100, 100), CARD, 0),
    "SHAMFI/NGC_1316_I_20cm_fev1989_i.fits": ((512, 512), "fk4", (2, 2), AIPS, 0.266),
    "astroquery/image.imfits": ((124, 114), "fk5", (8.1, 2.6), AIPS, 0.281),
    "caesar-mrcnn/sidelobe0001.fits": ((132, 132), None, None, None, 0),
    "caesar-yolo/galaxy0001.fits": ((132, 132), None, None, None, 0),
    "caesar/ScorpioExtendedSourceField.fits": ((1000, 1000), "fk5", (4.3, 4.3), CARD, 0),
    "caesar/ScorpioFaintSNRField.fits": ((1000, 1000), "fk5", (4.3, 4.3), CARD, 0),
    "carta-backend/small_perplanebeam.fits": ((21, 20), "fk5", (7.6, 5.2), "beam table", 0.455),
    "casacore/mexinputtest.fits": ((10, 10), "fk5", None, None, 0),
    "casacore/test_image.fits": ((32, 32), "fk5", (8.5, 4), AIPS, 0),
    "continunet/example_image.fits": ((512, 512), "fk5", (2.5, 2.5), CARD, 0),
    "kapteyn/blankset16.fits": ((20, 20), "icrs", None, None, 0.105),
    "pyse/SWIFT_554620-130504.fits": ((512, 512), "fk5", (12.3, 4.7), CARD, 0),
    "pyse/missing_metadata.fits": ((2, 3), "fk5", (3.2, 3.2), "CLEANBMJ card", 0),
    "sourcery/kat7restored.fits": ((512, 512), "fk5", (4.1, 4), CARD, 0),
    "toothless/J153522.1+342247.fits": ((300, 300), "fk5", None, None, 0),
    "vast-pipeline/epoch01.fits": ((256, 256), "fk5", (7.5, 5), CARD, 0),
    "vast-pipeline/epoch01.noiseMap.fits": ((256, 256), "fk5", (7.5, 5), CARD, 0.629),
}
CUBES = ("Aegean/1904-66_SIN_cube.fits", "carta-backend/small_perplanebeam.fits", "casacore/test_image.fits")
#: Rows, the column of RA, and the first row's name and position.
CATALOGUES = {
    "Aegean/1904_auto_comp.vot": (53, "ra", "42_0", 292.26708, -63.64420),
    "Aegean/1904_comp.fits": (51, "ra", "41_0", 293.15643, -65.26267),
    "ArpSurvey/asu.tsv": (338, "RAJ2000", "1", 141.15833, 49.35667),
    "G4Jy/G4Jy_catalogue_28072025.fits": (1863, "centroid_RAJ2000", "G4Jy 1", 0.24021, -10.90894),
    "PyBDSF/tbdsf_process_image.in_fits.pybdsf.srl": (43, "RA", "0", 258.24953, 64.15896),
    "sourcery/kat7restored.gaul.fits": (43, "RA", "0", 72.53293, -81.01766),
    "vast-pipeline/epoch01.selavy.components.txt": (4, "ra_deg_cont", "J095956-295840", 149.98333, -29.97778),
    "vast-pipeline/epoch01.selavy.components.xml": (4, "ra_deg_cont", "J095956-295840", 149.98333, -29.97778),
}


@pytest.fixture(scope="module")
def index(data):
    return list(csv.DictReader((data / "fields/INDEX.csv").read_text().splitlines()))


def test_every_file_is_covered(index):
    assert {row["file"] for row in index} == {*IMAGES, *CATALOGUES}


@pytest.mark.parametrize("name", IMAGES)
def test_images(data, name):
    path, (shape, frame, beam, source, blank) = data / "fields" / name, IMAGES[name]
    if name in CUBES:
        with pytest.raises(SkysiftError, match="`plane="):
            open_image(path)
    image = open_image(path, plane=0 if name in CUBES else None)
    pixels = image.read()
    assert pixels.shape == shape
    assert np.isnan(pixels).mean() == pytest.approx(blank, abs=1e-3 * (blank > 0))
    assert (image.beam and image.beam.to_pixels(image.sky)[:2]) == (beam and pytest.approx(beam, abs=0.05))
    assert source in (None, image.beam_source)
    with warnings.catch_warnings(action="ignore"):
        stored, header = fits.getdata(path, header=True)
        header.update({key: "deg" for key in ("CUNIT1", "CUNIT2") if key in header})
        wcs = WCS(header, naxis=2)
    is_finite = np.isfinite(pixels)
    assert_allclose(
        pixels[is_finite], stored.reshape(-1, *shape)[0][is_finite], atol=1e-6 * np.nanmax(np.abs(pixels))
    )
    assert (image.sky is None) == (frame is None)
    if frame:
        x, y = [0, shape[1] - 1, shape[1] / 2], [0, shape[0] - 1, 1]
        expected = SkyCoord(*wcs.all_pix2world(x, y, 0), unit="deg", frame=frame).icrs
        assert (
            compute_separation_deg(*image.sky.to_icrs(x, y), expected.ra.deg, expected.dec.deg).max() < 1e-7
        )


@pytest.mark.parametrize("name", CATALOGUES)
def test_catalogues(data, name):
    catalogue, (rows, ra_column, first, ra, dec) = read_catalogue(data / "fields" / name), CATALOGUES[name]
    assert (len(catalogue.table), catalogue.ra_column, catalogue.names[0]) == (rows, ra_column, first)
    assert_allclose([catalogue.ra[0], catalogue.dec[0]], [ra, dec], atol=1e-5)


def test_the_brightest_pixel_of_each_image_is_in_its_catalogue(data, index):
    pairs = [(row["file"], name) for row in index for name in row["matching_catalogue"].split("; ") if name]
    assert len(pairs) == 12
    for image_name, catalogue_name in pairs:
        image = open_image(data / "fields" / image_name, plane=0)
        catalogue = read_catalogue(data / "fields" / catalogue_name)
        y, x = np.unravel_index(np.nanargmax(image.read()), image.shape)
        _, degrees = match_nearest(*image.sky.to_icrs(x, y), catalogue.ra, catalogue.dec)
        assert degrees[0] * 3600 < image.sky.pixel_arcsec, image_name


def test_no_pixel_of_a_survey_is_detected_as_fill(data):
    for path in [data / "patchwork/plain.fits.fz", *list_images(data / "first-raw/images")]:
        assert_array_equal(open_image(path).read(), fits.getdata(path), err_msg=path.name)
