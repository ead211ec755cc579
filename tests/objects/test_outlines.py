"""Outlines and components from Python, and the rows of a catalogue that share an object."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import example, given
from hypothesis.extra.numpy import arrays
from matplotlib import pyplot
from regions import PixCoord, PolygonPixelRegion, Regions
from scipy.ndimage import binary_fill_holes

import skysift
from skysift.objects.outlines import Outline
from skysift.review.figures import serialise_thumbnails
from skysift.review.queries import make_list
from skysift.review.session import ReviewSession
from skysift.runs.exports.choice import choose
from skysift.runs.folder import open_run
from skysift.runs.labels import LabelBook
from skysift.search import tasks
from skysift.simulate.sky import simulate_sky
from tests.cli import commands
from tests.search.skies import to_sky_positions

SKY = simulate_sky((300, 300), seed=5, n_complex=2, kinds=("ring",), size_beams=(12, 14), peak_snr=(40, 60))
ROW_NAMES = [[f"ring{ring}-{part}" for part in range(3)] for ring in range(2)]


@pytest.fixture(scope="module")
def scanned():
    return skysift.scan(SKY.hdu())


@pytest.fixture(scope="module")
def scored_directory(tmp_path_factory, scanned):
    """A run of three rows on each of two rings, one row on empty sky and one outside the image."""
    directory = tmp_path_factory.mktemp("rows")
    points = []
    for row in scanned[:2]:
        outline = skysift.get_outline(row)
        y, x = np.nonzero(outline.mask & (SKY.pixels[outline.slices] > row["peak"] / 2))
        points += [(x[i] + outline.x_min, y[i] + outline.y_min) for i in (0, len(x) // 2, -1)]
    x, y = np.transpose([*points, (4, 4), (900, 900)])
    names = [*ROW_NAMES[0], *ROW_NAMES[1], "empty", "outside"]
    Table({"name": names, **to_sky_positions(SKY, x, y), "row_count": np.arange(8)}).write(
        directory / "rows.csv"
    )
    SKY.hdu().writeto(directory / "sky.fits")
    output = commands.run_command(
        "score", directory / "sky.fits", "--catalog", directory / "rows.csv", "-o", directory / "run"
    )
    (directory / "output.txt").write_text(output)
    return directory


@pytest.fixture
def run(scored_directory, tmp_path):
    return open_run(shutil.copytree(scored_directory / "run", tmp_path / "run"))


@given(arrays(bool, (7, 8)).filter(np.any))
@example(np.array([[0, 0, 1], [0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 0, 0]], bool))
def test_a_polygon_encloses_the_mask_and_at_most_its_holes(mask):
    polygon = PolygonPixelRegion(PixCoord(*Outline(mask, 10, 20).to_polygon().T))
    y, x = np.indices(mask.shape)
    is_inside = polygon.contains(PixCoord(x + 10.013, y + 20.007))
    assert is_inside[mask].all()
    assert not is_inside[~binary_fill_holes(mask)].any()


def test_a_mask_selects_the_objects_pixels(scanned, run):
    segmentation = fits.getdata(run.path / run.metadata.images[0].segmentation_map)
    for row in scanned[:2]:
        outline = skysift.get_outline(row)
        assert SKY.pixels[outline.slices][outline.mask].max() == pytest.approx(row["peak"], rel=0.05)
    outline = skysift.get_outline(run.table[4])
    np.testing.assert_array_equal(outline.mask, segmentation[outline.slices] == run.table["object_id"][4])


def test_components_belong_to_the_given_rows(scanned):
    components = skysift.get_components(scanned)
    assert components["flux"].unit == "Jy"
    assert components["is_member"].sum() == scanned["component_count"].sum()
    assert set(skysift.get_components(scanned[-1])["name"]) == {scanned["name"][-1]}
    assert len(skysift.get_components(scanned[:0])) == 0


def test_rows_without_an_outline_name_the_cause(run):
    version_1 = open_run(Path(__file__).parents[1] / "stored" / "v1" / "run")
    for row, cause in (
        (run.table[-1], "object_id is 0"),
        (Table.read(run.path / "candidates.fits")[0], "open_run"),
        (version_1.table[0], "version 1"),
    ):
        with pytest.raises(skysift.SkysiftError, match=cause):
            skysift.get_outline(row)


def test_the_summary_and_gallery_show_each_object_once(scored_directory, run):
    output = (scored_directory / "output.txt").read_text()
    assert "lie on 2 objects" in output
    assert output.count("3 rows") == 2
    page = (run.path / "review.html").read_text(encoding="utf-8")
    cards = json.loads(re.search(r'id="data"[^>]*>([^<]*)', page)[1])["cards"]
    assert [sorted(card["row_names"]) for card in cards] == [*ROW_NAMES, ["empty"], ["outside"]]
    assert all(card["thumbnails"]["outline"].startswith("M") for card in cards[:2])


def test_the_page_lists_each_object_once_and_hides_no_label(run):
    session = ReviewSession(run)
    assert make_list(session, {}).order.tolist() == [0, 3, 6, 7]
    assert make_list(session, {"text": session.names[5]}).order.tolist() == [3]
    assert sorted(make_list(session, {"list": "sample"}).order.tolist()) == [0, 3, 6]
    session.book.update(session.names[0], label="simple")
    session.book.update(session.names[4], label="complex")
    assert make_list(session, {}).order.tolist() == [0, 4, 6, 7]
    assert make_list(session, {"label": "unlabelled"}).order.tolist() == [6, 7]


def test_a_card_frames_the_whole_object(run):
    reader = run.make_stamp_reader()
    paths = {serialise_thumbnails(reader, row)["outline"] for row in run.table[:3]}
    assert len(paths) == 1
    for frame_object in (True, False):
        stamp = reader.read_stamp(run.table[0], frame_object=frame_object)
        assert stamp.mask.sum() == skysift.get_outline(run.table[0]).mask.sum()


def test_the_merged_catalogue_has_one_row_per_object(run, scanned, tmp_path):
    LabelBook(run).update(run.table["name"][4], label="complex")
    assert "Wrote 2 of 2 objects" in commands.run_command(
        "export", run.path, "-o", tmp_path / "a.fits", "--objects"
    )
    table = Table.read(tmp_path / "a.fits")
    assert [sorted(names.split("; ")) for names in table["row_names"]] == ROW_NAMES
    assert (table["row_count"].tolist(), "input_row_count" in table.colnames) == ([3, 3], True)
    assert table["label"].filled("").tolist() == ["", "complex"]
    np.testing.assert_allclose(table["flux"], scanned["flux"][:2], rtol=1e-3)
    np.testing.assert_allclose(table["object_dec"], scanned["dec"][:2], atol=scanned["size_arcsec"][0] / 7200)
    assert choose(run, labels=["complex"])["rank"].tolist() == [5]
    assert choose(run, labels=["complex"], objects=True)["rank"].tolist() == [4]


@pytest.mark.parametrize("suffix", [".csv", ".fits", ".vot"])
def test_components_are_exported_once_per_object(run, tmp_path, suffix):
    commands.run_command("export", run.path, "-o", tmp_path / f"a{suffix}", "--components")
    assert (
        Table.read(tmp_path / f"a{suffix}")["object_id"].tolist()
        == run.objects.components["object_id"].tolist()
    )
    assert "needs -o FILE" in commands.run_command(
        "export", run.path, "-o", "a.reg", "--components", exit_code=2
    )


def test_regions_do_not_need_the_mosaic(run, tmp_path):
    record = run.path / "run.json"
    record.write_text(record.read_text().replace("sky.fits", "gone.fits"))
    table = Table.read(run.path / "candidates.fits")
    table["file"] = [file.replace("sky.fits", "gone.fits") for file in table["file"].filled("").tolist()]
    table.write(run.path / "candidates.fits", overwrite=True)
    commands.run_command("export", run.path, "-o", tmp_path / "a.reg", "--objects")
    assert [len(region.vertices) > 8 for region in Regions.read(tmp_path / "a.reg")] == [True, True]


@pytest.mark.parametrize(("source", "expected_count"), [("scan", 1), ("file", 1), ("run", 0)])
def test_plots_draw_outlines_and_measure_a_mosaic_at_most_once(source, expected_count, run, monkeypatch):
    tables = {
        "scan": lambda: skysift.scan(SKY.hdu()),
        "file": lambda: Table.read(run.path / "candidates.fits"),
    }
    table, calls, measure = tables.get(source, lambda: run.table)(), [], tasks.process_image_serially
    monkeypatch.setattr(tasks, "process_image_serially", lambda task: calls.append(task) or measure(task))
    for row in (table[0], table[1], table[0]):
        figure = skysift.plot(row)
        x, y = np.concatenate([line.get_xydata() for line in figure.axes[0].lines]).T
        expected = np.add(tuple(row["x_min", "x_max", "y_min", "y_max"]), [-0.5, 0.5, -0.5, 0.5])
        np.testing.assert_allclose([x.min(), x.max(), y.min(), y.max()], expected)
        pyplot.close(figure)
    assert len(calls) == expected_count
