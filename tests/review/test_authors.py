"""Several browsers and tabs on the same candidates."""

import csv

from click.testing import CliRunner
from playwright.sync_api import expect

from skysift.cli.main import main
from skysift.runs.labels import Entry
from tests.review.pages import (
    open_page,
    press_keys,
    press_label_keys,
    read_entries,
    type_into_field,
    wait_until_saved,
)
from tests.review.serving import ThreadServer


def test_two_authors_on_two_servers_see_and_keep_each_others_work(create_context, run, markup_text):
    with (
        ThreadServer(run.path, author="alice") as first,
        ThreadServer(run.path, author=markup_text) as second,
    ):
        alice, bob = open_page(create_context(), first), open_page(create_context(), second)
        for page, tags, note, key in (
            (alice, "ring", "round", "c"),
            (bob, "=1+1, <b>x</b>", markup_text, "s"),
        ):
            type_into_field(page, "g", tags)
            type_into_field(page, "n", note)
            press_label_keys(page, key)
            press_keys(page, "k")
        expect(alice.locator("#answers dt")).to_have_text([markup_text, "Consensus"])
        expect(alice.locator("#answers")).to_contain_text(f"simple · =1+1 · <b>x</b> {markup_text}")
        expect(alice.locator("#note")).to_have_value("round")
        expect(bob.locator("#chips .label")).to_have_text(["simple", "alice: complex"])
        expect(bob.locator("#chips .disputed")).to_be_visible()
        press_keys(alice, "Escape")
        alice.locator("[name=label]").select_option("disputed")
        expect(alice.locator(".card .name")).to_have_text([run.table["name"][0]])

        press_keys(bob, "u")
        expect(alice.locator(".card .chip.label")).to_have_text(["complex"])
    assert read_entries(run) == {
        (0, "alice"): Entry("complex", ("ring",), "round"),
        (0, markup_text): Entry("", ("=1+1", "<b>x</b>"), markup_text),
    }


def test_a_second_browser_on_one_server_is_another_author_by_default(page, server, create_context, run):
    guest = open_page(create_context(), server)
    expect(guest.locator("#guest-hint")).to_be_visible()
    press_label_keys(page, "c")
    press_label_keys(guest, "s")
    expect(page.locator("#save-status")).to_have_text("1 label saved · 1 by others")
    press_keys(guest, "u")
    wait_until_saved(guest)
    assert read_entries(run) == {(0, ""): Entry("complex")}

    guest.get_by_label("Author").fill(" Bob ")
    press_keys(guest, "Enter")
    expect(guest.locator("#guest-hint")).to_be_hidden()
    guest.reload()
    press_label_keys(guest, "a")
    expect(page.locator(".card .chip.label")).to_have_text(["complex", "Bob: artefact"])


def test_a_stale_save_from_a_second_tab_is_detected_and_can_be_recovered(page, server, context, run):
    second_tab = open_page(context, server)
    press_keys(second_tab, "n")
    type_into_field(page, "n", "first")
    wait_until_saved(page)
    second_tab.keyboard.type("second")
    expect(second_tab.locator("#recovery")).to_contain_text("is now “first”")
    expect(second_tab.locator("#recovery textarea")).to_have_value("second")
    assert read_entries(run) == {(0, ""): Entry(note="first")}

    second_tab.get_by_role("button", name="Save this instead").click()
    expect(page.locator("#note")).to_have_value("second")
    press_keys(page, "u")
    expect(page.locator("#recovery")).to_contain_text("is now “second”")
    assert read_entries(run) == {(0, ""): Entry(note="second")}


def test_an_export_has_the_consensus_and_each_authors_label(run, tmp_path):
    names = run.table["name"]
    rows = [(1, "complex", "=alice"), (1, "simple", "bob"), (1, "simple", "carol"), (2, "simple", "bob")]
    rows += [(3, "complex", "bob"), (3, "artefact", "bob")]
    lines = [f"{names[index]},{label},{author}\n" for index, label, author in rows]
    (run.path / "labels.csv").write_text("name,label,author\n" + "".join(lines))
    path = tmp_path / "disputed.csv"
    result = CliRunner().invoke(main, ["export", str(run.path), "--disputed", "-o", str(path)])
    assert f"{names[3]}: bob has the labels complex and artefact" in result.stderr
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [(row["name"], row["label"], row["labels_by_author"]) for row in csv.DictReader(file)] == [
            (names[1], "simple", "'=alice: complex; bob: simple; carol: simple"),
            (names[3], "complex", "bob: complex"),
        ]


def test_the_candidate_can_be_labelled_after_a_note_scrolled_it_out_of_view(page, run):
    page.set_viewport_size({"width": 1366, "height": 500})
    press_keys(page, "Enter")
    press_keys(page, "n")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.keyboard.type("round")
    press_keys(page, "Enter")
    assert page.evaluate("scrollY") == 0
    press_label_keys(page, "c")
    wait_until_saved(page)
    assert read_entries(run) == {(0, ""): Entry("complex", (), "round")}
