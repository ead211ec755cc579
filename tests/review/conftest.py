import os
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from astropy.table import Table
from click.testing import CliRunner
from playwright.sync_api import expect, sync_playwright

import skysift
from skysift.cli.main import main
from skysift.objects.grouping import group_rows
from skysift.review.routes import make_app
from skysift.review.service import ReviewService
from skysift.review.session import ReviewSession
from skysift.runs.folder import open_run
from skysift.simulate.sky import simulate_sky
from tests.review.pages import open_page
from tests.review.serving import ThreadServer, find_chromium, launch_chromium
from tests.search.skies import to_sky_positions

MARKUP_TEXT = "</script><img src=x onerror=alert(1)>$a}b"


@pytest.fixture(scope="session")
def sky():
    return simulate_sky((1100, 1100), seed=5, n_points=30, n_complex=45, kinds=("ring", "double", "bent"))


@pytest.fixture(scope="session")
def mosaic(sky, tmp_path_factory):
    path = tmp_path_factory.mktemp("sky") / "sky.fits"
    sky.hdu().writeto(path)
    return path


@pytest.fixture(scope="session")
def run_cli():
    def invoke(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output

    return invoke


def separate_shared_rows(sky, mosaic):
    """Return the truth, with each row that would share another's object moved to empty sky."""
    truth, scored = sky.truth.copy(), skysift.score(mosaic, catalog=sky.truth["name", "ra", "dec"])
    is_shared = np.isin(truth["name"], scored["name"][~group_rows(scored).is_first])
    x, y = np.mgrid[50:1050:25, 50:1050:25].reshape(2, -1, 1)
    source_distance = (np.hypot(x - truth["x"].value, y - truth["y"].value) - truth["size"].value / 2).min(
        axis=1
    )
    emptiest = np.argsort(-source_distance)[: is_shared.sum()]
    for name, values in (to_sky_positions(sky, x[emptiest, 0], y[emptiest, 0]) | {"kind": "point"}).items():
        truth[name].value[is_shared] = values
    return truth


@pytest.fixture(scope="session")
def scored_directory(sky, mosaic, run_cli):
    """A run of 76 rows and 76 cards: one has markup for a name, and one lies outside the mosaic."""
    truth = separate_shared_rows(sky, mosaic)
    names = [MARKUP_TEXT, *truth["name"][1:], "elsewhere"]
    ra, dec = (
        np.append(truth["ra"].value, truth["ra"][0] + 20),
        np.append(truth["dec"].value, truth["dec"][0]),
    )
    catalogue = mosaic.with_name("catalogue.fits")
    Table({"name": names, "ra": ra, "dec": dec, "kind": [*truth["kind"], "none"]}).write(catalogue)
    run_cli("score", mosaic, "--catalog", catalogue, "-o", mosaic.with_name("run"))
    return mosaic.with_name("run")


@pytest.fixture
def run_directory(scored_directory, tmp_path):
    return shutil.copytree(scored_directory, tmp_path / "run")


@pytest.fixture
def run(run_directory):
    return open_run(run_directory)


@pytest.fixture
def session(run):
    return ReviewSession(run)


@pytest.fixture
def client(run):
    return make_app(ReviewService(run), "secret").test_client()


@pytest.fixture
def markup_text():
    return MARKUP_TEXT


# Playwright holds an event loop, which must be gone before other packages' tests start their own.
@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture
def create_context(browser):
    """Opens separate browsers, in which a script error or a request to another host fails the test."""
    errors = []
    local_prefixes = ("http://127.0.0.1:", "file:", "data:")

    def open_context():
        context = stack.enter_context(browser.new_context(viewport={"width": 1366, "height": 768}))
        context.on(
            "request", lambda request: request.url.startswith(local_prefixes) or errors.append(request.url)
        )
        context.on("weberror", lambda error: errors.append(error.error))
        context.on(
            "console", lambda line: "Content Security Policy" in line.text and errors.append(line.text)
        )
        return context

    with ExitStack() as stack:
        yield open_context
    assert not errors


@pytest.fixture
def context(create_context):
    return create_context()


@pytest.fixture
def server(run_directory):
    with ThreadServer(run_directory) as server:
        yield server


@pytest.fixture
def page(server, context):
    return open_page(context, server)
