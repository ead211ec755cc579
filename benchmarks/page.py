"""The review page with 100,000 candidates, in a real browser: first pictures, a save and a re-rank."""

from collections.abc import Iterator

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.harness import Bench, ResultTable, check_result, format_duration
from benchmarks.harness.runs import time_search
from skysift.review.gallery import write_gallery
from skysift.review.session import ReviewSession
from skysift.runs.folder import open_run
from tests.review.serving import Server, find_chromium, launch_chromium

# These run in the page, so that the times leave out Playwright's own polling and round trips.
_TIME_PICTURES = """window.firstPictures = new Promise((resolve) => {
  let loaded = 0;
  const count = ({ target }) => target.matches(".sky img") && ++loaded === 8;
  document.addEventListener("load", (event) => count(event) && resolve(performance.now() / 1000), true);
})"""
_TIME_KEY = """([key, selector]) => new Promise((resolve, reject) => {
  setTimeout(() => reject(`${key}: ${document.querySelector(selector.at).textContent}`), 30_000);
  const start = performance.now();
  const done = () => document.querySelector(selector.at).textContent.includes(selector.text);
  new MutationObserver(() => done() && resolve((performance.now() - start) / 1000))
    .observe(document.body, { childList: true, subtree: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


def run_benchmark(bench: Bench) -> Iterator[ResultTable]:
    check_result(find_chromium(), "chromium is on PATH")
    side, rows, label_count = bench.choose_size((3600, 100_000, 1000), (300, 130, 10))
    time_search(
        bench,
        "score",
        bench.inputs.get_mosaic(side),
        "--catalog",
        bench.inputs.get_catalogue(side, rows),
        repeats=1,
    )
    save_count = bench.choose_size(20, 1)
    run_directory = bench.scratch / "run"
    session = ReviewSession(open_run(run_directory))
    check_result(len(session.table) == rows, "every row is a candidate")
    # The first cards stay unlabelled, for the page to label.
    labelled_rows = np.flatnonzero(session.run.row_groups.is_first)[save_count + 10 :][:label_count]
    session.book.update_many(
        {str(session.names[i]): {"label": "simple" if i % 5 else "interesting"} for i in labelled_rows}
    )

    with (
        sync_playwright() as playwright,
        launch_chromium(playwright) as browser,
        Server(run_directory) as server,
    ):
        times = _time_page(browser.new_page(), server.url, label_count, save_count)

    gallery_seconds, _ = bench.time_call(lambda: write_gallery(session.run))
    table = ResultTable(
        f"The review page, with {rows:,} candidates and {label_count:,} labels",
        ["Work", "Time"],
        "Timed in Chromium, on the same cores as the server: from asking for the page to its first eight "
        f"pictures; from a key to the page saying that the label is saved (median of {save_count}); and from "
        f"a key to the re-ranked list or the map's. Writing `review.html` takes "
        f"{format_duration(gallery_seconds)}.",
    )
    for task, seconds in zip(("First pictures", "A label saved", "A re-rank", "The map"), times, strict=True):
        table.add_row(task, format_duration(seconds))
    yield table


def _time_page(page: Page, url: str, label_count: int, save_count: int) -> tuple[float, ...]:
    def time_key(key: str, at: str, text: str) -> float:
        page.locator(".card.current .seen").wait_for()  # The page refuses to label an unseen candidate.
        return page.evaluate(_TIME_KEY, [key, {"at": at, "text": text}])

    page.add_init_script(_TIME_PICTURES)
    page.goto(url)
    first_pictures = page.evaluate("firstPictures")
    page.locator(".sky img[src]").nth(59).wait_for(state="attached")

    saves = [
        time_key("c", "#save-status", f"{label_count + n:,} labels saved") for n in range(1, save_count + 1)
    ]
    for n in reversed(range(save_count)):
        time_key("u", "#save-status", f"{label_count + n:,} labels saved")
    re_rank = time_key("r", "#description", "ordered by likeness")
    population_map = time_key("p", "#description", "on the map")
    page.close()
    return first_pictures, float(np.median(saves)), re_rank, population_map
