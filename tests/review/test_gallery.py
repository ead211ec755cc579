import subprocess
import sys

import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from playwright.sync_api import expect

from skysift.review.gallery import update_gallery_labels, write_gallery
from skysift.runs.folder import open_run
from skysift.runs.labels import LabelBook
from skysift.simulate.sky import simulate_sky


@pytest.fixture
def page(context, run_directory):
    page = context.new_page()
    page.goto((run_directory / "review.html").as_uri())
    return page


def test_each_card_has_pictures_name_position_score_scale_bar_and_beam(page, run):
    expect(page.locator(".card .name")).to_have_text(list(run.table["name"]))
    card, row = page.locator(".card").first, run.table[0]
    position = SkyCoord(row["ra"], row["dec"], unit="deg")
    displayed = SkyCoord(
        card.locator(".coordinates").inner_text().replace("−", "-"), unit=("hourangle", "deg")
    )
    assert displayed.separation(position).arcsec < 1
    score, unit = card.locator(".score").inner_text().replace(",", "").split()
    assert float(score) == pytest.approx(row["complexity"], abs=0.5)
    assert unit.startswith(str(run.table["complexity"].unit))
    for selector in (".sky img", ".map img"):
        expect(card.locator(selector)).not_to_have_js_property("naturalWidth", 0)

    # The beam and the bar are drawn to one scale, so the beam can be read off in arcseconds.
    text = card.locator(".bar").inner_text()
    bar_arcsec = float(text[:-1]) * {"″": 1, "′": 60}[text[-1]]
    bar, beam = (
        card.locator(".bar").bounding_box(),
        card.locator(".beam").evaluate("e => e.getBoundingClientRect().width"),
    )
    assert beam / bar["width"] * bar_arcsec == pytest.approx(
        fits.getval(row["file"], "BMAJ") * 3600, rel=0.05
    )


def test_a_row_outside_every_image_says_so(page):
    expect(page.locator(".card").last).to_contain_text("No picture")
    expect(page.locator(".card").last.locator(".flag")).to_have_text("outside")


def test_keys_open_a_candidate_and_hide_its_map(page, run):
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#name")).to_have_text(run.table["name"][1])
    expect(page.locator("#links a")).to_have_text(["SIMBAD", "NED", "Aladin"])
    for link in page.locator("#links a").all():
        assert f"{run.table['ra'][1]:.6f}" in link.get_attribute("href")
        assert f"%20%2B{run.table['dec'][1]:.6f}" in link.get_attribute("href")
    expect(page.locator("#stage .map")).to_be_visible()
    page.keyboard.press("m")
    expect(page.locator("#stage .map")).to_be_hidden()
    expect(page.locator("#label-buttons")).to_be_hidden()


def test_markup_in_a_name_stays_text(page, markup_text):
    page.locator(".card", has_text=markup_text).click()
    expect(page.locator("#name")).to_have_text(markup_text)
    expect(page.locator("img[src=x]")).to_have_count(0)


@pytest.mark.parametrize(
    ("ra", "dec", "text"),
    [(359.99999, -0.5, "00:00:00.0 −00:30:00"), (15.249999, 29.99999, "01:01:00.0 +30:00:00")],
)
def test_rounded_seconds_carry(page, ra, dec, text):
    assert page.evaluate("card => formatPosition(card)", {"ra": ra, "dec": dec}) == text


def test_a_run_with_no_candidates_has_a_gallery(context, run_cli, tmp_path):
    simulate_sky((200, 200), seed=1, n_points=0, n_complex=0).hdu().writeto(tmp_path / "noise.fits")
    run_cli("scan", tmp_path / "noise.fits", "-o", tmp_path / "empty")
    run = open_run(tmp_path / "empty")
    run.table.remove_rows(slice(None))
    page = context.new_page()
    page.goto(write_gallery(run).as_uri())
    expect(page.locator("#description")).to_have_text("Nothing was found.")


def test_the_gallery_loads_no_heavy_library():
    code = "import sys, skysift.review.gallery; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"matplotlib", "flask", "jinja2", "sklearn", "scipy.ndimage"} & set(loaded.split())


def test_an_unusable_cutout_is_explained_without_its_directory(run_cli, tmp_path):
    simulate_sky((64, 64), seed=1, n_points=1, n_complex=0).hdu().writeto(tmp_path / "good.fits")
    (tmp_path / "bad.fits").touch()
    run_cli("score", tmp_path / "good.fits", tmp_path / "bad.fits", "-o", tmp_path / "run")
    text = (tmp_path / "run" / "review.html").read_text(encoding="utf-8")
    assert '"error": "bad.fits: ' in text
    assert str(tmp_path) not in text


def test_the_gallery_explains_itself_and_shows_labels_but_not_notes(page, run, markup_text):
    expect(page.locator("#legend")).to_contain_text("The bits needed to describe", use_inner_text=True)
    expect(page.locator("#legend")).to_contain_text("The map of the score", use_inner_text=True)
    LabelBook(run).update(run.table["name"][0], label="simple", note="confidential")
    LabelBook(run, author=markup_text).update(run.table["name"][1], label="interesting", tags="ring")
    update_gallery_labels(run)
    page.reload()
    expect(page.locator(".chip.label")).to_have_text(["simple", f"{markup_text}: interesting"])
    expect(page.locator(".chip.tag")).to_have_text(["ring"])
    assert "confidential" not in (run.path / "review.html").read_text(encoding="utf-8")


def test_back_returns_from_the_single_view(page):
    page.locator(".card").nth(2).click()
    page.go_back()
    expect(page.locator("#grid")).to_be_visible()
