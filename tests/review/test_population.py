"""Novelty, relevance and the population map, from the session, the exports and the page."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from playwright.sync_api import expect

from skysift.errors import SkysiftError
from skysift.review.queries import make_list
from skysift.review.session import BadRequestError, ReviewSession
from skysift.runs.exports.choice import choose
from skysift.runs.folder import Run, open_run
from skysift.runs.population import version_1
from skysift.runs.population.orders import Population
from tests.review.pages import press_keys


@pytest.fixture
def version_1_directory(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored/v1", tmp_path / "v1")


def test_exports_follow_the_pages_orders(session, run, run_cli, tmp_path):
    for index in range(8):
        session.book.update(session.names[index], label="interesting" if index == 5 else "simple")
    for sort in ("novelty", "relevance"):
        run_cli("export", run.path, "--sort", sort, "-o", tmp_path / f"{sort}.fits")
    by_novelty, by_relevance = (Table.read(tmp_path / f"{sort}.fits") for sort in ("novelty", "relevance"))
    assert (np.diff(by_novelty["novelty"][:-1]) <= 0).all()
    assert by_novelty["name"][-1] == "elsewhere"
    novelty_rows, relevance_rows = (
        run.row_groups.deduplicate(table["rank"].value - 1).tolist() for table in (by_novelty, by_relevance)
    )
    assert novelty_rows == make_list(session, {"list": "unusual"}).order.tolist()
    unlabelled = make_list(session, {"list": "learned"}).order.tolist()
    assert relevance_rows == [5, *unlabelled, 0, 1, 2, 3, 4, 6, 7]
    assert list(choose(run, sort="novelty", top=3)["name"]) == list(by_novelty["name"][:3])
    with pytest.raises(SkysiftError, match="`sort` must be"):
        choose(run, sort="size")


def test_features_are_exported_for_rows_with_an_object(run, run_cli, tmp_path):
    run_cli("export", run.path, "--features", "-o", tmp_path / "features.csv")
    features = Table.read(tmp_path / "features.csv")
    assert list(features["object_id"]) == [value for value in run.table["object_id"] if value]
    assert {"novelty", "width", "cosine_5_5"} < set(features.colnames)


def test_a_run_without_stored_shapes_gets_the_same_novelty(run):
    table = run.table.copy()
    table.remove_columns(["novelty", "object_id"])
    novelty = Population(Run(run.path, run.metadata, table)).novelty
    assert novelty == pytest.approx(run.table["novelty"].value, nan_ok=True)


def test_a_stored_version_1_run_re_ranks_and_caches_its_shapes(version_1_directory, monkeypatch):
    run = open_run(version_1_directory / "run")
    (run.path / "labels.csv").unlink()
    (run.path / version_1.CACHE_NAME).write_text("damaged")
    session = ReviewSession(run)
    session.book.update(session.names[1], label="interesting")
    assert session.rerank_candidates("interesting").order.tolist() == [0]
    assert "needs at least 20 objects" in make_list(session, {"list": "unusual"}).description
    with pytest.raises(SkysiftError, match="needs at least 20 objects"):
        choose(run, sort="novelty")
    monkeypatch.delattr(version_1, "_measure_shapes")
    assert Population(run).find_neighbours(0, 5).tolist() == [1]


def test_a_version_1_run_whose_image_is_gone_still_lists_its_rows(version_1_directory):
    run = open_run(version_1_directory / "run")
    (run.path / "labels.csv").unlink()
    run.list_input_files()[0].unlink()
    session = ReviewSession(run)
    session.book.update(session.names[0], label="interesting")
    assert make_list(session, {"list": "learned"}).order.tolist() == [1]
    assert not make_list(session, {"list": "population"}).order.size
    assert not (run.path / version_1.CACHE_NAME).exists()


@pytest.mark.parametrize("area", ["0,0,1", "1,0,0,1", "nan,0,1,1", "a,b,c,d", "0,0,9,9"])
def test_an_invalid_area_is_refused(session, area):
    with pytest.raises(BadRequestError, match="left,top,right,bottom"):
        make_list(session, {"list": "population", "area": area})


def test_the_page_and_the_gallery_explain_the_most_unusual(page, context, run):
    gallery = context.new_page()
    gallery.goto((run.path / "review.html").as_uri())
    for tab, neighbour_tag in ((page, "button"), (gallery, "span")):
        tab.bring_to_front()
        tab.get_by_role("button", name="Most unusual").click()
        expect(tab.locator(".card .name").first).to_have_text(
            run.table["name"][np.nanargmax(run.table["novelty"])]
        )
        tab.locator(".card").first.click()
        expect(tab.locator("#explanation p")).to_contain_text("of its shape unexplained")
        expect(tab.locator("#explanation-figures img")).to_have_count(3)
        expect(tab.locator(f"#ordinary-neighbours > {neighbour_tag}")).to_have_count(4)


def test_dragging_on_the_map_lists_that_area(page, session):
    press_keys(page, "p")
    cells = page.locator("#population-grid > button")
    expect(cells).to_have_count(108)
    cells.nth(0).drag_to(cells.nth(2 * 18 + 8))
    x, y = session.population.layout.T
    expected = session.names[(x < 0.5) & (y < 0.5) & session.get_card_mask()].tolist()
    expect(page.locator("#description")).to_contain_text(f"in the selected area: {len(expected)}.")
    assert sorted(page.locator(".card .name").all_inner_texts()) == sorted(expected)
    page.get_by_role("button", name="Zoom to selection").click()
    expect(page.locator("#description")).to_contain_text(f"on the map: {len(expected)}.")
    session.book.update(expected[0], label="interesting")
    page.locator("[name=colour]").select_option("label")
    expect(page.locator("#population-grid > [data-label=interesting]")).to_have_count(1)


def test_the_map_has_fewer_and_larger_cells_on_a_phone(page):
    press_keys(page, "p")
    cells = page.locator("#population-grid > button")
    expect(cells).to_have_count(6 * 18)
    page.set_viewport_size({"width": 390, "height": 844})
    expect(cells).to_have_count(6 * 6)
    assert cells.first.bounding_box()["width"] > 50


def test_on_a_real_scan_bright_galaxies_do_not_bring_up_noise(data, run_cli, tmp_path):
    run_cli("scan", data / "patchwork/crowded.fits.fz", "-o", tmp_path / "run")
    session = ReviewSession(open_run(tmp_path / "run"))
    assert session.table["is_complex"][session.population.order_by_novelty()[:30]].all()
    for index in range(7):
        session.book.update(session.names[index], label="interesting" if index in (1, 5) else "simple")
    assert session.table["is_complex"][session.rerank_candidates("interesting").order[:12]].all()
