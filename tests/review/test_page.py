"""Lists, navigation and thumbnails of the served page, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from skysift.runs.labels import LabelBook
from tests.review.pages import press_keys, press_label_keys, type_into_field, wait_until_saved


def test_re_rank_and_return(page, run):
    names, kinds = run.table["name"].tolist(), run.table["kind"].tolist()
    labels = ["interesting" if kind == "double" else "simple" for kind in kinds[:30]]
    LabelBook(run).update_many({name: {"label": label} for name, label in zip(names, labels, strict=False)})
    expect(page.locator("#save-status")).to_have_text("30 labels saved")
    press_keys(page, "j", "j", "r")
    expect(page.locator("#description")).to_contain_text("46 unlabelled candidates, ordered by likeness")
    double_count = kinds[30:].count("double")
    top_names = page.locator(".card .name").all_inner_texts()[:double_count]
    assert [kinds[names.index(name)] for name in top_names].count("double") >= 0.7 * double_count > 2

    page.get_by_role("button", name="Ranked").click()
    expect(page.locator(".card .name")).to_have_text(names[:60])
    expect(page.locator(".card.current .name")).to_have_text(names[2])


def test_pages_and_filters(page, run):
    press_keys(page, "]")
    expect(page.locator(".card .name")).to_have_text(list(run.table["name"][60:]))
    page.locator("[name=flag]").select_option("outside")
    expect(page.locator(".card .name")).to_have_text(["elsewhere"])
    page.locator("[name=flag]").select_option("")
    page.get_by_label("Search").fill(run.table["name"][3].upper())
    expect(page.locator(".card .name")).to_have_text([run.table["name"][3]])


def test_counts_and_menus_match_the_list(page):
    type_into_field(page, "n", "unique text")
    press_label_keys(page, "i")
    press_keys(page, "Escape")
    page.get_by_label("Search").fill("unique")
    expect(page.locator(".card")).to_have_count(1)
    page.get_by_role("button", name="More like these").click()
    expect(page.locator("#description")).to_contain_text("75 unlabelled")
    expect(page.locator(".card")).to_have_count(60)
    expect(page.get_by_label("Search")).to_have_value("")
    page.get_by_label("Search").fill("elsewhere")
    expect(page.locator("#description")).to_contain_text("1 of 75 unlabelled")

    page.get_by_role("button", name="Ranked").click()
    expect(page.locator("#description")).to_have_text("1 of 76 candidates match.")
    type_into_field(page, "g", "ring")
    press_keys(page, "Escape")
    page.locator("[name=label]").select_option("tag:ring")
    expect(page).to_have_url(re.compile("label=tag"))
    page.locator(".card").click()
    page.locator("#tags").fill("")
    press_keys(page, "Enter", "Escape")
    expect(page.locator(".card .chip.tag")).to_have_text(["note"])
    expect(page.locator("[name=label]")).to_have_value("tag:ring")


def test_the_url_holds_the_state_for_back_forward_and_reload(page, run):
    names = run.table["name"].tolist()
    page.locator(".card").nth(3).click()
    press_keys(page, "j", "t", "+")
    page.reload()
    expect(page.locator("#name")).to_have_text(names[4])
    expect(page.locator("#stretch")).to_have_value("linear")
    expect(page.locator("#zoom")).to_have_text("2×")
    press_keys(page, "l")
    expect(page.locator("#description")).to_contain_text(f"{names[4]}, then its nearest look-alikes")
    page.go_back()
    expect(page.locator("#position")).to_have_text("5 / 76")
    expect(page.locator("#single")).to_be_visible()
    page.go_back()
    expect(page.locator("#grid")).to_be_visible()
    page.go_forward()
    expect(page.locator("#single")).to_be_visible()


def test_stretch_zoom_and_drag_change_the_thumbnail(page):
    press_keys(page, "Enter")
    expect(page.locator("#location i")).to_be_visible()
    image, colourbar = page.locator("#stage .sky img[src]"), page.locator("#stage .sky .colourbar")
    expect(colourbar).to_contain_text(re.compile("Jy/beam", re.IGNORECASE))
    range_text, initial_url = colourbar.text_content(), image.get_attribute("src")
    press_keys(page, "+")
    expect(image).not_to_have_attribute("src", initial_url)
    zoomed_url = image.get_attribute("src")
    image.hover(force=True)
    page.mouse.down()
    page.mouse.move(100, 200)
    page.mouse.up()
    expect(image).not_to_have_attribute("src", zoomed_url)
    expect(colourbar).to_have_text(range_text)
    press_keys(page, "0")
    expect(image).to_have_attribute("src", initial_url)
    press_keys(page, "t")
    expect(image).not_to_have_attribute("src", initial_url)


def test_the_single_view_has_look_alikes(page):
    press_keys(page, "Enter")
    expect(page.locator("#neighbours > div button")).to_have_count(10)


@pytest.mark.parametrize("width", [360, 1366])
def test_the_sample_hides_scores_and_keeps_its_estimate_in_view(page, server, run, width):
    page.set_viewport_size({"width": width, "height": 700})
    names = run.table["name"][server.service.get_session().sample.order].tolist()
    LabelBook(run).update_many({name: {"label": "complex"} for name in names[:26]})
    LabelBook(run, author="bob").update(names[28], label="complex")
    page.get_by_role("button", name="What was missed").click()
    expect(page.locator("#estimate-progress")).to_have_text("26 of 27 labels needed")
    expect(page.locator(".card.current .name")).to_have_text(names[26])
    for selector in (".score", ".chip.colleague"):
        expect(page.locator(".card").nth(28).locator(selector)).to_have_count(1)
        expect(page.locator(".card").nth(28).locator(selector)).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == width

    # With every label complex, the completeness is the selected fraction of the run.
    press_label_keys(page, "c")
    wait_until_saved(page)
    expect(page.locator("#purity b")).to_have_text("100%")
    expect(page.locator("#completeness b")).to_have_text(f"{run.table['is_complex'].sum() / 75:.0%}")
    expect(page.locator("#completeness b")).to_be_in_viewport()
    assert sum(map(int, page.locator("#strata td:nth-child(3)").all_text_contents())) == 27
    page.get_by_role("button", name="Label the next one").click()
    expect(page.locator("#name")).to_have_text(names[27])
    expect(page.locator("#purity b")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_flux_and_its_error_share_a_decimal_place(page):
    expected = {
        (0.0422137, 8.1e-5): "42.214 ± 0.081 mJy",
        (0.0422137, 9.97e-5): "42.21 ± 0.10 mJy",
        (7.234e-4, 1.26e-4): "720 ± 130 µJy",
        (12.0, 0.5): "12.00 ± 0.50 Jy",
        (0.0422137, None): "42.2 mJy",
    }
    script = "([flux, flux_error]) => formatFlux({ flux, flux_error })"
    assert {values: page.evaluate(script, list(values)) for values in expected} == expected
