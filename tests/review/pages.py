"""Drives the served page as a user does."""

from playwright.sync_api import expect

from skysift.runs.labels import LabelBook


def open_page(context, server):
    page = context.new_page()
    page.goto(server.url)
    wait_until_seen(page)
    return page


def wait_until_seen(page):
    """Wait until the current candidate has been on screen long enough to be labelled."""
    page.locator("body:not(.loading) main:not([hidden]) :is(#stage, .card.current) .seen").wait_for()


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def press_label_keys(page, keys):
    for key in keys:
        wait_until_seen(page)
        page.keyboard.press(key)


def type_into_field(page, key, text):
    press_keys(page, key, "End")
    page.keyboard.type(text)
    press_keys(page, "Enter")


def wait_until_saved(page):
    expect(page.locator("#save-status")).to_contain_text(" saved")
    expect(page.locator("#save-status")).not_to_have_text("Not saved")


def read_entries(run):
    """Return the entries on disk, by row index and author."""
    names = run.table["name"].tolist()
    annotations = LabelBook(run).get_annotations()
    return {
        (names.index(name), author): entry
        for name in annotations
        for author, entry in annotations[name].entries.items()
    }


def read_labels(run):
    """Return the labels on disk by row index, for a run with one author."""
    return {index: entry.label for (index, _), entry in read_entries(run).items() if entry.label}
