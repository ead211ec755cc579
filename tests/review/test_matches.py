"""Catalogue matches on the served page and in the gallery."""

import pytest
from astropy.table import Table
from playwright.sync_api import expect

from tests.review.conftest import MARKUP_TEXT


@pytest.fixture
def run_directory(run_directory, run_cli):
    """The top candidate is in the catalogue ``known``, and the top two are in ``hosts``."""
    top = Table.read(run_directory / "candidates.fits")["ra", "dec"][:2]
    top["name"] = [MARKUP_TEXT, "host 2"]
    for name, count in (("known", 1), ("hosts", 2)):
        top[:count].write(run_directory.parent / f"{name}.ecsv")
        run_cli("match", run_directory, run_directory.parent / f"{name}.ecsv")
    return run_directory


def test_cards_show_matches_as_text_and_filters_select_them(page, run):
    chips = page.locator(".card").first.locator(".chip.match")
    expect(chips).to_have_text([f"hosts: {MARKUP_TEXT}", f"known: {MARKUP_TEXT}"])
    for value, rows in (("matched", slice(2)), ("matched:known", slice(1)), ("unmatched", slice(2, 62))):
        page.locator("[name=match]").select_option(value)
        expect(page.locator(".card .name")).to_have_text(
            run.table["name"][run.row_groups.is_first][rows].tolist()
        )
    page.locator("[name=match]").select_option("matched")
    expect(page.locator(".card")).to_have_count(2)
    page.locator(".card").nth(1).click()
    expect(page.locator("#properties")).to_contain_text("host 2, 0.0″, chance")


def test_the_gallery_shows_matches(context, run_directory):
    page = context.new_page()
    page.goto((run_directory / "review.html").as_uri())
    expect(page.locator("#grid .chip.match")).to_have_count(3)


def test_a_filter_on_an_unknown_catalogue_is_a_bad_request(client):
    assert client.get("/api/list?token=secret&match=matched:other").status_code == 400
