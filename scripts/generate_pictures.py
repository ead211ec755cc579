"""Retake the manual's pictures of the demo's sky. The screenshots need Chromium on the PATH."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from astropy.table import Row
from matplotlib import pyplot
from playwright.sync_api import Page, sync_playwright

import skysift
from skysift.runs.exports.choice import choose
from skysift.runs.folder import Run, open_run
from skysift.visualization import thumbnails
from skysift.visualization.stamp_reader import Stamp, StampReader
from tests.cli.commands import run_command
from tests.review.serving import Server, launch_chromium

PICTURE_DIRECTORY = Path(__file__).resolve().parents[1] / "docs" / "pictures"
_JPEG_QUALITY = 85
#: Chroma subsampling would take the colour out of the outlines.
_JPEG_OPTIONS = {"quality": _JPEG_QUALITY, "subsampling": 0}


def read_stamp(row: Row) -> Stamp:
    return StampReader.from_table(row.table).read_stamp(row, frame_object=True)


def draw_unusual_objects(run: Run) -> None:
    rows = choose(run, sort="novelty", top=4)
    figure, panels = pyplot.subplots(1, len(rows), figsize=(12, 3.3), layout="constrained")
    for axes, row in zip(panels, rows, strict=True):
        axes.imshow(thumbnails.render_thumbnail(read_stamp(row), size=256))
        axes.set_title(
            f"novelty {row['novelty']:.0f}, {1e3 * row['flux']:.0f} mJy, {row['size_arcsec']:.0f}″"
        )
        axes.set_axis_off()
    figure.savefig(PICTURE_DIRECTORY / "unusual.jpg", dpi=100, pil_kwargs=_JPEG_OPTIONS)


def take_screenshot(page: Page, name: str) -> None:
    page.wait_for_timeout(3000)  # Thumbnails load lazily, and no event marks the last one.
    page.screenshot(path=PICTURE_DIRECTORY / name, quality=_JPEG_QUALITY)


def take_screenshots(run: Run) -> None:
    with sync_playwright() as playwright, launch_chromium(playwright) as browser, Server(run.path) as server:
        page = browser.new_page(viewport={"width": 1280, "height": 700})
        page.goto((run.path / "review.html").resolve().as_uri())
        page.click("[data-offline-list=unusual]")
        page.click("#legend summary")
        take_screenshot(page, "gallery.jpg")
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(server.url)
        page.locator(".card.current .seen").wait_for()
        take_screenshot(page, "review-grid.jpg")
        page.keyboard.press("w")
        page.locator("[data-list=unusual][aria-pressed=true]").wait_for()
        page.locator(".card.current .seen").wait_for()
        page.keyboard.press("Enter")
        page.locator("#explanation").wait_for(timeout=90_000)
        take_screenshot(page, "review-single.jpg")


def generate_pictures() -> None:
    run_command("demo")
    run = open_run("skysift-demo")
    draw_unusual_objects(run)
    figure = skysift.plot(choose(run, sort="novelty", top=1)[0])
    figure.savefig(PICTURE_DIRECTORY / "tutorial-plot.jpg", dpi=90, pil_kwargs=_JPEG_OPTIONS)
    take_screenshots(run)
    run_command("completeness", run.path)
    shutil.copy(run.path / "completeness" / "completeness.png", PICTURE_DIRECTORY)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        generate_pictures()
