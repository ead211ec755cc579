"""Selecting one detection per object: on synthetic rows, and on images whose headers wrongly overlap."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from scipy.ndimage import gaussian_filter

import skysift
from skysift.coordinates.wcs import CelestialWcs
from skysift.photometry.outline import encode_outline
from skysift.search.flags import Flag
from skysift.search.mosaics.deduplication import deduplicate_objects
from skysift.search.mosaics.overlaps import SurveyRows
from skysift.search.pipeline import run_search
from skysift.search.records.footprint import Footprint
from skysift.search.records.metadata import SearchMode
from skysift.search.records.objects import OUTLINE_RUN, ObjectTables
from skysift.search.records.rows import make_unscored_rows
from skysift.simulate.sky import simulate_sky
from tests.search.skies import EACH_MEASURE, assert_same_table, crop_sky, make_sky, to_sky_positions

MULTIBAND = Path(__file__).parents[3] / "shared/data/multiband"


def list_kept_rows(*objects, ra=0.0, dec=0.0):
    """Each object is a disc: (image, offset in arcsec, diameter in arcsec, complexity, flags, noise)."""
    image_indices, offsets, sizes, complexity, flags, noise = map(np.array, zip(*objects, strict=True))
    origins = [500, 450, 400]
    header = {"CTYPE1": "RA---SIN", "CTYPE2": "DEC--SIN", "CRVAL1": ra, "CRVAL2": dec}
    header |= {"CDELT1": -1 / 3600, "CDELT2": 1 / 3600}
    skies = [
        CelestialWcs.from_header(fits.Header(header | {"CRPIX1": x + 1, "CRPIX2": 501})) for x in origins
    ]
    rows, outlines = make_unscored_rows(len(objects)), []
    rows["x"], rows["y"] = np.take(origins, image_indices) + offsets, 500
    rows["complexity"], rows["flags"], rows["edge_distance"] = complexity, flags, 400
    for index, (row, radius) in enumerate(zip(rows, sizes // 2, strict=True)):
        row["ra"], row["dec"] = skies[image_indices[index]].to_icrs(row["x"], row["y"])
        row["x_min"], row["x_max"] = row["x"] - radius, row["x"] + radius
        row["y_min"], row["y_max"], row["object_id"] = 500 - radius, 500 + radius, index + 1
        disc = np.hypot(*np.indices((2 * radius + 1,) * 2) - radius) <= radius
        runs = encode_outline(disc, float(row["x_min"]), float(row["y_min"]), 1)
        outlines += [(index + 1, *run) for run in runs.tolist()]
    footprints = [Footprint(sky, (1000, 1000)) for sky in skies]
    survey = SurveyRows(rows, ObjectTables(np.array(outlines, OUTLINE_RUN)), image_indices, footprints)
    return deduplicate_objects(survey, noise.astype(float)).kept_indices.tolist()


@pytest.mark.parametrize(("ra", "dec"), [(150, 30), (0, 0), (10, 89.99)])
def test_detections_of_one_object_merge_anywhere_on_the_sphere(ra, dec):
    objects = (0, -3, 40, 9, 0, 2), (1, 3, 44, 8, 0, 1), (2, 0, 40, 9, 0, 3)
    assert list_kept_rows(*objects, ra=ra, dec=dec) == [1]


def test_neighbours_and_objects_in_one_image_stay_apart():
    assert list_kept_rows((0, 0, 40, 9, 0, 1), (0, 5, 40, 9, 0, 1), (1, 44, 40, 9, 0, 1)) == [0, 1, 2]


def test_a_complete_detection_outranks_a_truncated_one_with_lower_noise():
    assert list_kept_rows((0, 0, 30, 9, Flag.EDGE, 1), (1, 5, 40, 8, 0, 3)) == [1]


def test_a_lobe_is_dropped_for_the_whole_double():
    assert list_kept_rows((0, 80, 30, 5, 0, 1), (1, 0, 200, 20, 0, 1)) == [1]


def test_a_small_object_that_both_images_list_inside_a_giant_is_kept():
    assert list_kept_rows((0, 80, 30, 5, 0, 1), (1, 0, 400, 20, 0, 2), (1, 80, 30, 5, 0, 2)) == [0, 1]


def test_a_large_artefact_does_not_replace_a_real_object():
    assert list_kept_rows((0, 80, 30, 5, 0, 1), (1, 0, 400, 20, Flag.ARTEFACT, 1)) == [0, 1]


def test_a_complete_object_of_similar_complexity_is_no_part_of_a_larger_one():
    assert list_kept_rows((0, 80, 30, 15, 0, 1), (1, 0, 200, 20, 0, 1)) == [0, 1]


def test_images_whose_objects_coincide_only_by_chance_keep_them_all():
    inside = [(1, offset, 20, 5, 0, 1) for offset in range(-150, 151, 60)]
    assert len(list_kept_rows((0, 0, 400, 50, 0, 1), *inside)) == 7


Y, X = np.indices((400, 400))


def make_ring(x, y, radius, snr=12):
    return snr * np.exp(-(((np.hypot(X - x, Y - y) - radius) / 2.5) ** 2))


def make_lobe(x, y, snr=30):
    return snr * np.exp(-((np.hypot(X - x, Y - y) / 8) ** 2))


def add_noise(emission, seed=3):
    """Noise and ``emission``, which is in units of the noise."""
    sky = simulate_sky(X.shape, seed=seed)
    sky.pixels[:] += sky.pixels.std() * emission
    return sky


def split_sky(sky, overlap_pix, *, with_blanks=False):
    """The halves on each side of column 200. With blanks, each has 50 blank columns beyond its data."""
    stop, start, padding = 200 + overlap_pix, 200 - overlap_pix, 50 * with_blanks
    left, right = (
        crop_sky(sky, columns=slice(0, stop + padding)),
        crop_sky(sky, columns=slice(start - padding, None)),
    )
    left.data[:, stop:] = right.data[:, :padding] = np.nan
    return [left, right]


def select_objects(images):
    table = skysift.scan(images)
    return table[table["is_complex"]]


@pytest.mark.parametrize("with_blanks", [False, True])
@pytest.mark.parametrize(("overlap_pix", "x", "radius"), [(0, 200, 20), (0, 212, 30), (8, 195, 35)])
def test_an_object_cut_by_a_seam_is_listed_once_and_flagged(overlap_pix, x, radius, with_blanks):
    sky = add_noise(make_ring(x, 120, radius) + make_ring(200, 360, 7), seed=radius)
    table = select_objects(split_sky(sky, overlap_pix, with_blanks=with_blanks))
    assert sorted(np.round(table["y"] / 60)) == [2, 6]
    assert all(table["flags"] & (Flag.BLANKED if with_blanks else Flag.EDGE))


def assert_measured_whole(images, sky, tolerance=0.05):
    (actual,), (expected,) = select_objects(images), select_objects(sky.hdu())
    for name in ("flux", "size", "size_arcsec"):
        assert actual[name] == pytest.approx(expected[name], rel=tolerance), name
    assert actual["component_count"] == expected["component_count"]
    return actual, expected


@pytest.mark.parametrize(("overlap_pix", "with_blanks"), [(0, False), (0, True), (2, False)])
@pytest.mark.parametrize("lobes", [[(190, 190), (210, 210)], [(180, 200), (202, 205)]])
def test_a_double_cut_by_a_seam_is_measured_whole(lobes, overlap_pix, with_blanks):
    sky = add_noise(make_lobe(*lobes[0], snr=40) + make_lobe(*lobes[1]))
    images = split_sky(sky, overlap_pix, with_blanks=with_blanks)
    actual, expected = assert_measured_whole(images, sky, 0.1 if overlap_pix else 0.05)
    assert actual["position_angle"] == pytest.approx(expected["position_angle"], abs=3)
    if not overlap_pix:
        assert actual["flux_error"] == pytest.approx(expected["flux_error"], rel=0.3)


def test_an_object_on_the_corner_of_four_mosaics_is_measured_whole():
    sky, halves = add_noise(make_ring(203, 196, 40)), (slice(0, 200), slice(200, 400))
    assert_measured_whole([crop_sky(sky, rows, columns) for rows in halves for columns in halves], sky)


def test_two_images_of_one_part_do_not_add_their_flux():
    sky = add_noise(make_ring(200, 200, 20))
    left, right = split_sky(sky, 0)
    repeated = crop_sky(sky, slice(50, None), slice(200, None), extra_noise=0.3)
    assert_measured_whole([left, right, repeated], sky)
    (actual,) = select_objects([right, repeated])
    assert actual["flux"] in [select_objects(image)["flux"][0] for image in (right, repeated)]


@pytest.mark.parametrize("overlap_pix", [0, 90])
def test_a_filament_deletes_nothing_in_the_next_mosaic(overlap_pix):
    filament = 10 * np.exp(-(((X - 175 - 10 * np.sin(Y / 30)) / 4) ** 2)) * (abs(Y - 200) < 160)
    sky = add_noise(filament + sum(make_ring(260, y, 10) for y in (110, 200, 290)))
    result = run_search(SearchMode.SCAN, split_sky(sky, overlap_pix))
    assert result.table["is_complex"].sum() == len(select_objects(sky.hdu())) == 4
    assert not any(image.remarks for image in result.images)


@pytest.mark.parametrize("with_blanks", [False, True])
def test_a_whole_double_outranks_one_lobe_with_lower_noise(with_blanks):
    sky = add_noise(sum(40 * np.exp(-((np.hypot(X - x, Y - 200) / 7) ** 2)) for x in (178, 222)))
    (expected,) = select_objects(noisy := crop_sky(sky, extra_noise=1.5))
    (actual,) = select_objects([split_sky(sky, 0, with_blanks=with_blanks)[1], noisy])
    assert actual["size"] == expected["size"] > 44


@pytest.mark.parametrize(("frequency_hz", "count"), [(1.435e9, 1), (3e9, 2)])
def test_only_images_of_one_frequency_are_merged(frequency_hz, count):
    first, second = (crop_sky(add_noise(make_ring(200, 200, 15))) for _ in range(2))
    first.header["FREQ"], second.header["FREQ"] = 1.4e9, frequency_hz
    result = run_search(SearchMode.SCAN, [first, second])
    assert result.table["is_complex"].sum() == count
    assert len(result.images[1].remarks) == count - 1
    assert all("3000 and 1400 MHz" in remark for remark in result.images[1].remarks)


def test_unlike_beams_are_not_merged_and_rows_take_the_smaller():
    sky = add_noise(make_ring(200, 200, 25))
    sharp, smoothed = crop_sky(sky), crop_sky(sky)
    beam_pix = sharp.header["BMAJ"] / sharp.header["CDELT2"]
    smoothed.data = gaussian_filter(sharp.data, np.sqrt(8) * beam_pix / 2.355)
    smoothed.header["BMAJ"] = smoothed.header["BMIN"] = 3 * sharp.header["BMAJ"]
    assert sorted(select_objects([smoothed, sharp])["file"]) == ["array 0", "array 1"]
    result = run_search(SearchMode.CATALOGUE, [smoothed, sharp], catalog=to_sky_positions(sky, [225], [200]))
    assert result.table["file"].tolist() == ["array 1"]
    assert "also on array 1 are scored there: their beams" in result.images[0].remarks[0]


def test_the_rows_of_one_object_come_from_one_mosaic():
    sky = add_noise(make_ring(200, 200, 15))
    table = skysift.score(split_sky(sky, 100), catalog=to_sky_positions(sky, [185, 215], [200, 200]))
    assert table["object_id"].tolist() == [1, 1]


@pytest.mark.skipif(not MULTIBAND.exists(), reason="needs ../shared")
def test_one_source_in_three_surveys_is_listed_in_each():
    paths = sorted(MULTIBAND.glob("*J001357*"))
    assert len(skysift.scan(paths)) == sum(len(skysift.scan(path)) for path in paths)


def test_cutouts_with_one_copied_header_are_different_objects():
    sky = make_sky()
    corners = [(int(row["x"]) - 30, int(row["y"]) - 30) for row in sky.truth[:5]]
    hdus = [crop_sky(sky, slice(y, y + 60), slice(x, x + 60)) for x, y in corners]
    for hdu in hdus:
        hdu.header["CRPIX1"] = hdu.header["CRPIX2"] = 30
    result = run_search(SearchMode.SCAN, hdus)
    assert len(result.table) == sum(len(skysift.scan(hdu)) for hdu in hdus) >= 5
    assert "not merged with array 0" in result.images[4].remarks[0]
    assert_same_table(skysift.scan([hdus[0], hdus[0]]), skysift.scan(hdus[0]))


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_rows_are_not_scored_on_a_noise_map_given_as_a_mosaic(measure):
    noise = crop_sky(make_sky())
    noise.data = make_sky().noise + simulate_sky((640, 640), seed=1).pixels / 100
    table = skysift.score([noise, make_sky().hdu()], catalog=make_sky().truth, measure=measure)
    assert set(table["file"]) == {"array 1"}


def test_sources_are_not_scored_on_a_residual_image():
    residual = crop_sky(make_sky())
    residual.data = 0.7 * simulate_sky((640, 640), seed=1).pixels
    table = skysift.score([residual, make_sky().hdu()], catalog=make_sky().truth[:9])
    assert set(table["file"]) == {"array 1"}
