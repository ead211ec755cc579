"""One user labelling in a real browser, with a fast, a delayed, a failing and a killed server."""

from playwright.sync_api import expect

from skysift.runs.folder import open_run
from skysift.runs.labels import Entry, LabelBook
from tests.review.pages import (
    open_page,
    press_keys,
    press_label_keys,
    read_entries,
    read_labels,
    type_into_field,
    wait_until_saved,
    wait_until_seen,
)
from tests.review.serving import Server


def go_to_last_card_of_page(page):
    page.locator(".card").last.click()
    press_keys(page, "Escape")
    wait_until_seen(page)


def test_label_undo_redo_and_reload(page, run):
    press_label_keys(page, "csai")
    expect(page.locator("#save-status")).to_have_text("4 labels saved")
    assert read_labels(run) == {0: "complex", 1: "simple", 2: "artefact", 3: "interesting"}

    press_keys(page, "u", "ArrowLeft")
    press_label_keys(page, "c")
    press_keys(page, "u", "u", "y")
    expect(page.locator("#save-status")).to_have_text("3 labels saved")
    page.reload()
    expect(page.locator(".card .chip.label")).to_have_text(["complex", "simple", "artefact"])
    expect(page.locator(".card.current .name")).to_have_text(run.table["name"][2])


def test_undo_removes_only_the_last_addition_to_a_note(page, run):
    type_into_field(page, "n", "bent tail")
    type_into_field(page, "n", " maybe")
    for key, expected in (("u", "bent tail"), ("y", "bent tail maybe")):
        press_keys(page, key)
        expect(page.locator("#note")).to_have_value(expected)
        wait_until_saved(page)
        assert read_entries(run) == {(0, ""): Entry(note=expected)}


def test_a_note_is_saved_whole_up_to_the_limit_and_never_cut(page, run):
    press_keys(page, "n")
    page.keyboard.insert_text("x" * 30_000)
    wait_until_saved(page)
    page.keyboard.insert_text("y")
    expect(page.locator("#recovery")).to_contain_text("has 30,001 characters, and the limit is 30,000")
    expect(page.locator("#note")).to_have_value("x" * 30_000 + "y")
    assert read_entries(run)[0, ""].note == "x" * 30_000
    press_keys(page, "Backspace", "Backspace")
    expect(page.locator("#recovery li")).to_have_count(0)
    wait_until_saved(page)
    assert read_entries(run)[0, ""].note == "x" * 29_999


def test_a_double_click_gives_one_label(page, run):
    press_keys(page, "Enter")
    wait_until_seen(page)
    page.locator("#label-buttons [data-label=complex]").hover()
    for click_count in (1, 2):
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        wait_until_seen(page)
    wait_until_saved(page)
    assert read_labels(run) == {0: "complex"}


def test_with_a_delayed_server_a_note_typed_after_a_label_stays_a_note(page, server, run):
    go_to_last_card_of_page(page)
    server.delay_seconds = 0.9
    press_keys(page, "c", "n")
    page.keyboard.type("classic tail", delay=100)
    press_keys(page, "Enter")
    wait_until_saved(page)
    assert read_entries(run) == {(59, ""): Entry("complex", note="classic tail")}


def test_with_a_delayed_server_no_key_labels_an_unseen_candidate(page, server, run):
    go_to_last_card_of_page(page)
    server.delay_seconds = 1.5
    press_keys(page, "c", "s")
    expect(page.locator("#notice")).to_contain_text("Not labelled")
    # The next page's cards arrive before their thumbnails.
    expect(page.locator(".card.current .name")).to_have_text(run.table["name"][60])
    press_keys(page, "a")
    server.delay_seconds = 0
    press_label_keys(page, "i")
    wait_until_saved(page)
    assert read_labels(run) == {59: "complex", 60: "interesting"}


def test_a_search_typed_in_the_sample_labels_nothing(page, run):
    page.get_by_role("button", name="What was missed").click()
    expect(page.locator("#estimate")).to_be_visible()
    wait_until_seen(page)
    page.keyboard.type("/elsewhere")
    expect(page.locator(".card .name")).to_have_text(["elsewhere"])
    assert read_labels(run) == {}


def test_at_the_end_of_a_list_the_last_card_is_not_relabelled(page, run):
    page.locator("[name=flag]").select_option("outside")
    expect(page.locator(".card")).to_have_count(1)
    page.locator("[name=flag]").blur()
    press_label_keys(page, "isa")
    expect(page.locator("#notice")).to_contain_text("Cannot move on: this is the end of the list.")
    wait_until_saved(page)
    assert read_labels(run) == {75: "interesting"}
    press_label_keys(page, "xs")
    wait_until_saved(page)
    assert read_labels(run) == {75: "simple"}


def test_a_failed_write_is_reported_and_retried_after_a_reload(page, run):
    (run.path / "labels.csv").mkdir()
    press_label_keys(page, "c")
    expect(page.get_by_role("alert")).to_contain_text("NOT SAVED")
    expect(page.get_by_role("alert")).to_contain_text("labels.csv")
    expect(page.locator(".chip.label")).to_have_count(0)
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("NOT SAVED")
    (run.path / "labels.csv").rmdir()
    expect(page.locator("#save-status")).to_have_text("1 label saved")
    expect(page.locator(".card .chip.label")).to_have_text(["complex"])
    expect(page.get_by_role("alert")).to_be_hidden()
    assert read_labels(run) == {0: "complex"}


def test_after_a_killed_server_restarts_edits_are_saved_and_thumbnails_load(context, run):
    with Server(run.path) as server:
        page = open_page(context, server)
        press_label_keys(page, "c")
        expect(page.locator("#save-status")).to_have_text("1 label saved")
        go_to_last_card_of_page(page)
    press_label_keys(page, "isa")
    expect(page.locator("#notice")).to_contain_text("Cannot move on: the next page did not load.")
    expect(page.get_by_role("alert")).to_contain_text(f"NOT SAVED: 1 change, from {run.table['name'][59]}")
    expect(page.locator(".card.current .chip.unsaved")).to_be_visible()
    press_keys(page, "t")
    expect(page.locator(".card.current .sky")).to_contain_text("Waiting for the server")
    assert read_labels(run) == {0: "complex"}

    with Server(run.path, port=server.port) as restarted:
        assert restarted.token != server.token
        for tab in (open_page(context, restarted), page):
            expect(tab.locator(".card .chip.label")).to_have_text(["complex", "interesting"])
            expect(tab.get_by_role("alert")).to_be_hidden()
        expect(page.get_by_text("Waiting for the server")).to_have_count(0)
    assert read_labels(run) == {0: "complex", 59: "interesting"}


def test_labels_given_while_the_server_is_down_survive_a_closed_tab_and_a_rescan(
    context, run, mosaic, run_cli
):
    with Server(run.path) as server:
        page = open_page(context, server)
        expect(page.locator(".card .sky img[src]")).to_have_count(60)
    press_label_keys(page, "is")
    expect(page.get_by_role("alert")).to_contain_text("NOT SAVED: 2 changes")
    page.close()

    # The first candidate gets another name, and the second is left out.
    catalogue = run.table["name", "ra", "dec"][[5, 4, 0]]
    catalogue["name"] = ["a", "b", "renamed"]
    catalogue.write(run.path.with_name("subset.csv"))
    run_cli("score", mosaic, "--catalog", run.path.with_name("subset.csv"), "-o", run.path, "--overwrite")
    with Server(run.path, port=server.port) as restarted:
        page = open_page(context, restarted)
        expect(page.locator("#save-status")).to_have_text("1 label saved · 1 kept with no candidate")
    book = LabelBook(open_run(run.path))
    assert book.entries() == {"renamed": Entry("interesting")}
    assert book.unmatched() == [(run.table["name"][1], Entry("simple"))]


def test_a_rescan_under_a_running_server_shows_a_notice_and_the_new_run(page, run, mosaic, run_cli):
    press_label_keys(page, "i")
    wait_until_saved(page)
    run_cli("scan", mosaic, "-o", run.path, "--overwrite")
    new_run = open_run(run.path)
    assert '"interesting"' in (run.path / "review.html").read_text(encoding="utf-8")
    expect(page.locator(".card .name")).to_have_text(list(new_run.table["name"][:60]))
    expect(page.locator("#replaced")).to_be_visible()
    expect(page.locator(".chip.label")).to_have_text(["interesting"])
    wait_until_seen(page)
    page.keyboard.type("a classic")
    page.get_by_role("button", name="Continue").click()
    wait_until_saved(page)
    assert list(read_labels(new_run).values()) == ["interesting"]
