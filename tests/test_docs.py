"""The manual's examples run, and what it repeats from the code is true."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import pytest
from matplotlib import pyplot

import skysift
from scripts.generate_reference import generate_pages
from skysift.search.records.schema import COLUMNS
from tests.cli.commands import run_command

ROOT = Path(__file__).resolve().parents[1]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r"^ *```(sh|python)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def read(path):
    return path.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    run_command("demo", "-o", folder / "skysift-demo")
    return folder


@pytest.fixture
def _after_the_demo(demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    yield
    pyplot.close("all")


@pytest.mark.usefixtures("_after_the_demo")
@pytest.mark.parametrize(
    "page", [page for page in (README, *PAGES) if BLOCK.search(read(page))], ids=lambda page: page.name
)
def test_examples_run(page):
    text, names = read(page), {}
    for block in BLOCK.finditer(text):
        # Blank lines in front give errors the page's own line numbers.
        code = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        if block[1] == "sh":
            subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True, stdin=subprocess.DEVNULL)
        else:
            exec(compile(code, page, "exec"), names)


def test_the_readme_links_to_every_page_and_to_nothing_missing():
    linked = {ROOT / target for target in re.findall(r"\]\((?!https:)([^)#]+)", read(README))}
    assert [path for path in linked if not path.exists()] == []
    assert set(PAGES) - linked == {ROOT / "docs" / "index.md"}


def test_the_references_are_current():
    for path, expected in generate_pages().items():
        assert read(path) == expected, f"{path.name} is out of date: run `make reference`"


def test_the_version_is_the_same_everywhere():
    version = skysift.__version__
    assert tomllib.loads(read(ROOT / "pyproject.toml"))["project"]["version"] == version
    assert f"\nversion: {version}\n" in read(ROOT / "CITATION.cff")
    assert f"\n## {version} " in read(ROOT / "CHANGELOG.md")


def test_the_manual_lists_the_schemas_columns_in_order_with_their_units():
    section = (ROOT / "docs" / "outputs.md").read_text(encoding="utf-8").split("## The table")[1]
    rows = [line.split("|") for line in section.strip().split("\n\n")[0].splitlines()[2:]]
    units = {name: row[2] for row in rows for name in re.findall(r"`(\w+)`", row[1])}
    assert list(units) == list(COLUMNS)
    assert [name for name, spec in COLUMNS.items() if (spec.unit or "") not in units[name]] == []


def test_the_docstring_of_scan_lists_every_column():
    returns = skysift.scan.__doc__.partition("Returns")[2].partition(" Each column")[0]
    assert re.findall(r"``(\w+)``", returns) == list(COLUMNS)
