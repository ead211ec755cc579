"""Searches that are restricted to a region, or exclude one."""

import json

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.wcs import WCS
from mocpy import MOC
from regions import Regions

import skysift
from skysift.errors import SkysiftError
from skysift.io.images.reader import open_image
from skysift.io.regions import Positions, read_area
from skysift.runs.folder import open_run
from skysift.search import tasks
from skysift.search.flags import Flag
from skysift.search.pipeline import run_search
from skysift.search.records.metadata import SearchMode
from skysift.search.records.results import CheckpointStore
from skysift.search.search_area import SearchArea
from skysift.study.completeness import Design, plant_and_search
from tests.cli.commands import run_command as run_command
from tests.search.skies import EACH_MEASURE, assert_same_table, crop_sky, make_sky, save_hdu, to_sky_positions


@pytest.fixture
def write_region(tmp_path):
    def write_text(text, name="area.reg"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_text


def format_circle(sky, x, y, radius_pix):
    ra, dec = to_sky_positions(sky, x, y).values()
    return f"icrs\ncircle({ra:.7f},{dec:.7f},{radius_pix * sky.header['CDELT2']:.7f})\n"


def locate_coordinates(path, coordinates, margin_deg=0):
    ra, dec = coordinates.icrs.ra.deg, coordinates.icrs.dec.deg
    return read_area(path).locate(Positions(ra, dec, ra * np.nan, ra * np.nan), margin_deg)


@pytest.mark.parametrize(
    "text",
    [
        "fk5; circle(10:00:00,+30:00:00,6')",
        '\ufeff# Region file format: DS9\r\nglobal color=red\r\n\r\nFK5\r\nellipse(150,30,600",200",25)\r\n',
        "galactic; box(198.142,52.464,0.3,0.05,30)",
        "fk4; box(149.28,30.24,0.3,0.05,70) # text={a}",
        "icrs; polygon(149.9,29.9,150.2,29.95,150,30.15)\npoint(150,30)",
        "icrs; annulus(150,30,0.1,0.11)",
        "#CRTFv0\nellipse[[10:00:00, +30.00.00], [0.1deg, 0.03deg], 20deg] coord=J2000",
        "rotbox[[150deg, 30deg], [0.2deg, 0.05deg], 20deg] coord=ICRS",
    ],
)
def test_a_shape_contains_what_regions_says_and_its_boundary_is_found(text, write_region):
    wcs = WCS(
        {
            "CTYPE1": "RA---TAN",
            "CTYPE2": "DEC--TAN",
            "CRVAL1": 150,
            "CRVAL2": 30,
            "CDELT1": -0.004,
            "CDELT2": 0.004,
        }
    )
    points = wcs.pixel_to_world(*np.indices((121, 121)).reshape(2, -1) - 60.3)
    shape = Regions.parse(text.lstrip("\ufeff"), format="crtf" if "[[" in text else "ds9")[0]
    expected = shape.contains(points, wcs)
    is_inside, is_near = locate_coordinates(write_region(text), points, margin_deg=0.0041)
    assert expected.sum() > 100
    assert (is_inside != expected).sum() <= 2
    assert is_near[:-1][np.diff(is_inside)].all()
    assert is_near.mean() < 0.1


def test_an_angle_refers_to_the_frame_of_the_file(write_region):
    points = SkyCoord([10.9, 10], [0, 0.9], unit="deg", frame="galactic")
    assert locate_coordinates(write_region("galactic; box(10,0,2,0.2,0)"), points)[0].tolist() == [
        True,
        False,
    ]


def test_shapes_may_be_large_distant_and_subtracted(write_region):
    path = write_region("icrs\ncircle(0,80,40)\n-circle(0,90,1)\ncircle(180,-30,1)")
    points = SkyCoord([0, 0, 77, 180, 180], [40.1, 39.9, 89.5, -30.5, -80], unit="deg")
    assert locate_coordinates(path, points)[0].tolist() == [True, False, False, True, False]


@pytest.mark.parametrize("file_format", ["fits", "json", "ascii"])
def test_a_moc_is_read_in_each_format(file_format, tmp_path):
    moc = MOC.from_cone(10 * units.deg, -20 * units.deg, radius=1 * units.deg, max_depth=12)
    moc.save(str(tmp_path / "area"), format=file_format)
    points = SkyCoord([10] * 4, [-20, -20.97, -21.05, -25], unit="deg")
    is_inside, is_near = locate_coordinates(tmp_path / "area", points, margin_deg=0.05)
    assert is_inside.tolist() == [True, True, False, False]
    assert is_near.tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no shape with an area"),
        ("icrs; point(1,2)", "no shape with an area"),
        ("icrs\ncircle(1,2,3)\ncirlce(4,5,6)", "cirlce"),
        ("circle(150,30,1)", "DS9"),
        ("#CRTF\ncircle[[1deg, 2deg]", "CRTF"),
        ("SIMPLE  = T", "MOC"),
    ],
)
def test_an_unusable_file_is_refused_by_name(text, message, write_region):
    with pytest.raises(SkysiftError, match=f"area.reg: .*{message}"):
        skysift.scan(make_sky().hdu(), exclude=write_region(text))


def test_a_region_far_smaller_than_a_block_is_found(write_region):
    area = SearchArea.from_files(str(write_region(format_circle(make_sky(), 128, 192, 1))), None)
    assert np.argwhere(area.find_blocks(open_image(make_sky().hdu())).blocks).tolist() == [
        [2, 1],
        [2, 2],
        [3, 1],
        [3, 2],
    ]


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_region_and_exclude_partition_a_scan(measure, write_region):
    path, whole = (
        write_region(format_circle(make_sky(), 250, 300, 200)),
        skysift.scan(make_sky().hdu(), measure=measure),
    )
    is_inside = np.hypot(whole["x"] - 250, whole["y"] - 300) < 200
    assert 0 < is_inside.sum() < len(whole)
    for option, expected in (("region", whole[is_inside]), ("exclude", whole[~is_inside])):
        table = skysift.scan(make_sky().hdu(), measure=measure, **{option: path})
        assert table["name"].tolist() == expected["name"].tolist()
        np.testing.assert_allclose(table["complexity"], expected["complexity"], rtol=0.02)


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_tiles_outside_are_not_measured_and_tiling_changes_nothing(measure, write_region, monkeypatch):
    sky, cores, process_tile = make_sky(side=1280, n_complex=30), [], tasks.process_tile
    options = {"measure": measure, "region": write_region("image; box(150,150,300,300,0)")}
    expected = skysift.scan(sky.hdu(), tile_size=1280, **options)
    monkeypatch.setattr(
        tasks, "process_tile", lambda *args: cores.append(args[2].core) or process_tile(*args)
    )
    assert_same_table(skysift.scan(sky.hdu(), tile_size=384, **options), expected)
    assert 0 < len(cores) <= 9 < 16
    assert len(expected)
    assert max(expected["x"].max(), expected["y"].max()) < 300


@pytest.mark.parametrize("measure", EACH_MEASURE)
def test_catalogue_rows_outside_are_flagged(measure, write_region):
    sky = make_sky(side=1280, n_complex=30)
    options = {"catalog": sky.truth, "measure": measure, "tile_size": 384}
    table = skysift.score(sky.hdu(), region=write_region(format_circle(sky, 200, 200, 200)), **options)
    is_outside = np.hypot(table["x"] - 200, table["y"] - 200) > 200
    assert len(table) == len(sky.truth) > is_outside.sum() > 0
    assert ((table["flags"] == Flag.EXCLUDED) == is_outside).all()
    assert (np.isnan(table["complexity"]) == is_outside).all()


def test_cutouts_outside_are_flagged(write_region):
    cutouts = [crop_sky(make_sky(), slice(0, 64), slice(x, x + 64)) for x in (0, 300)]
    table = skysift.score(cutouts, exclude=write_region(format_circle(make_sky(), 32, 32, 10)))
    assert table["file"].tolist() == ["array 1", "array 0"]
    assert (table["flags"][1], table["is_complex"][1], table["x"][1]) == (Flag.EXCLUDED, False, 31.5)


@pytest.mark.parametrize("search", [skysift.scan, skysift.score])
def test_a_sky_region_needs_sky_coordinates(search, write_region):
    with pytest.raises(SkysiftError, match="sky coordinates"):
        search(make_sky().pixels, beam="3px", region=write_region("icrs; circle(1,2,3)"))


def test_a_checkpoint_is_not_reused_for_another_area(write_region, tmp_path):
    stored, checkpoints = {}, CheckpointStore()
    checkpoints.load, checkpoints.save, checkpoints.has_map = (
        stored.get,
        stored.__setitem__,
        lambda path: True,
    )
    mosaic = save_hdu(make_sky().hdu(), tmp_path / "sky.fits")
    for x in (30, 600):
        path = write_region(format_circle(make_sky(), x, 320, 150))
        result = run_search(SearchMode.SCAN, mosaic, checkpoints=checkpoints, region=path)
        assert_same_table(result.table, skysift.scan(mosaic, region=path))
    assert len(stored) == 2


def test_a_run_records_its_area_and_completeness_honours_it(write_region, tmp_path):
    mosaic, path = (
        save_hdu(make_sky().hdu(), tmp_path / "sky.fits"),
        write_region(format_circle(make_sky(), 400, 400, 170)),
    )
    assert "only inside area.reg" in run_command("scan", mosaic, "--region", path, "-o", tmp_path / "run")
    assert json.loads((tmp_path / "run/run.json").read_text())["settings"]["region"] == str(path)
    design = Design(kinds=("ring",), sizes_beams=(6,), surface_brightness=(20,), repeats=6)
    trials = plant_and_search(open_run(tmp_path / "run"), design)
    assert len(trials) == trials["recovered"].sum() == 6
    assert (np.hypot(trials["x"] - 400, trials["y"] - 400) < 170).all()
    write_region(format_circle(make_sky(), 100, 100, 50))
    assert "area.reg: has changed" in run_command("completeness", tmp_path / "run", exit_code=1)


def test_an_area_off_the_images_gives_an_empty_run_and_a_warning(write_region, tmp_path):
    mosaic, path = save_hdu(make_sky().hdu(), tmp_path / "sky.fits"), write_region("icrs; circle(0,-80,1)")
    assert "nothing was scored" in run_command("scan", mosaic, "--region", path, "-o", tmp_path / "run")
    assert not len(open_run(tmp_path / "run").table)
