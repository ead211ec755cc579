import csv
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from skysift.errors import SkysiftError
from skysift.runs.labels import Entry, LabelBook

ARCSEC = 1 / 3600


def make_book(directory, count=6, *, prefix="s", sky=True, author=None, **columns):
    """The labels of a run whose candidates, 36 arcseconds wide, lie in a line 200 arcseconds apart."""
    step = np.arange(count)
    table = {
        "name": [f"{prefix}{i}" for i in step],
        "file": ["/data/mosaic.fits"] * count,
        "x": np.full(count, 50.25),
        "y": 100.0 * step,
        "ra": np.full(count, 150.1234567 if sky else np.nan),
        "dec": -30.1234567 + 200 * ARCSEC * step if sky else np.full(count, np.nan),
        "size": np.full(count, 18.0),
        "size_arcsec": np.full(count, 36.0 if sky else np.nan),
    }
    for name, change in columns.items():
        table[name] = change(table[name]) if callable(change) else change
    return LabelBook(SimpleNamespace(path=Path(directory), table=Table(table)), author=author)


def get_labels(book):
    return {name: entry.label for name, entry in book.entries().items()}


def read_rows(directory):
    with (directory / "labels.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def save_as_spreadsheet(directory, change=lambda row: row, *, delimiter=",", encoding="utf-8", title=""):
    rows = [change(row) for row in reversed(read_rows(directory))]
    with (directory / "labels.csv").open("w", newline="", encoding=encoding) as file:
        file.write(title)
        writer = csv.DictWriter(file, list(rows[0])[::-1], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def round_positions(row, decimals, point="."):
    numbers = [name for name in ("ra", "dec", "x", "y") if row[name]]
    return row | {name: f"{float(row[name]):.{decimals}f}".replace(".", point) for name in numbers}


def test_only_the_given_fields_change_and_they_are_on_disk(tmp_path):
    first = make_book(tmp_path)
    first.update("s1", label="Artifact", tags="ring, odd,ring")
    first.update("s1", note="two\r\nlines")
    assert make_book(tmp_path).entries() == {"s1": Entry("artefact", ("ring", "odd"), "two\nlines")}
    assert [(row["name"], row["dec"]) for row in read_rows(tmp_path)] == [("s1", "-30.0679011")]
    first.update("s1", label="", tags=[], note="")
    assert read_rows(tmp_path) == []
    assert make_book(tmp_path).entries() == {}


def test_reading_writes_nothing(tmp_path):
    assert make_book(tmp_path).entries() == {}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("change", [{"label": "odd"}, {"note": "x" * 40_000}])
def test_a_bad_batch_changes_nothing(tmp_path, change):
    with pytest.raises(SkysiftError):
        make_book(tmp_path).update_many({"s0": {"label": "simple"}, "s1": change})
    with pytest.raises(SkysiftError, match="no candidate called 'other'"):
        make_book(tmp_path).update("other", label="simple")
    assert make_book(tmp_path).entries() == {}


@pytest.mark.parametrize("text", ["=1+1", "'=1+1", "+1", "-x", "@a", "#1", "<script>", "a}b", 'a;"b",c', "é"])
def test_text_stays_text_and_comes_back_unchanged(tmp_path, text):
    names = lambda old: [text, *old[1:]]  # noqa: E731
    make_book(tmp_path, name=names).update(text, label="simple", note=text)
    (row,) = read_rows(tmp_path)
    assert row["name"][0] not in "=+-@#"
    assert row["note"][0] not in "=+-@#"
    save_as_spreadsheet(tmp_path, delimiter=";")
    assert make_book(tmp_path, name=names).entries() == {text: Entry("simple", note=text)}


@given(note=st.text(), tags=st.lists(st.text(), max_size=3))
def test_any_note_reads_back_as_it_was_stored(tmp_path_factory, note, tags):
    directory = tmp_path_factory.mktemp("run")
    stored = make_book(directory).update("s0", label="simple", note=note, tags=tags)
    assert make_book(directory).entries() == {"s0": stored}


def test_a_spreadsheet_round_trip_keeps_labels_and_the_users_columns(tmp_path):
    book = make_book(tmp_path)
    book.update_many({"s0": {"label": "complex", "note": "=1+1"}, "s3": {"label": "simple"}})
    edit = lambda row: round_positions(row, 2, ",") | {"My z": "-0,5", "label": row["label"].upper()}  # noqa: E731
    save_as_spreadsheet(tmp_path, edit, delimiter=";", encoding="utf-8-sig", title="My labels\n\n")
    edited = (tmp_path / "labels.csv").read_bytes()
    book.update("s5", label="interesting")
    book.update("s3", label="")
    assert make_book(tmp_path).entries() == {"s0": Entry("complex", note="=1+1"), "s5": Entry("interesting")}
    assert {row["name"]: row["My z"] for row in read_rows(tmp_path)} == {"s0": "-0,5", "s3": "-0,5", "s5": ""}
    assert (tmp_path / "labels.edited.csv").read_bytes() == edited


def test_labels_that_a_stale_spreadsheet_saved_over_can_be_restored(tmp_path):
    make_book(tmp_path).update("s0", label="simple")
    stale = (tmp_path / "labels.csv").read_bytes()
    make_book(tmp_path).update("s1", label="interesting")
    (tmp_path / "labels.csv").write_bytes(stale)
    for name in ("s2", "s3"):
        make_book(tmp_path).update(name, label="simple")
    (tmp_path / "labels.before-edit.csv").replace(tmp_path / "labels.csv")
    assert get_labels(make_book(tmp_path)) == {"s0": "simple", "s1": "interesting"}


def test_a_file_that_was_typed_needs_only_names_or_positions(tmp_path):
    (tmp_path / "labels.csv").write_text("Name,Label\ns2,Complex\n")
    assert get_labels(make_book(tmp_path)) == {"s2": "complex"}
    (tmp_path / "labels.csv").write_text("RA,Dec,label\n150.1235,-30.1235,simple\n")
    assert get_labels(make_book(tmp_path)) == {"s0": "simple"}


def test_labels_follow_the_sky_and_the_unmatched_are_kept(tmp_path):
    make_book(tmp_path).update_many(
        {"s0": {"label": "complex"}, "s1": {"label": "simple"}, "s5": {"note": "lost"}}
    )
    # The same names now mean other objects, in another file.
    moved = {"dec": lambda dec: dec[::-1] + 9 * ARCSEC, "file": ["/data/other.fits"] * 4}
    rescan = make_book(tmp_path, 4, **moved)
    assert get_labels(rescan) == {"s3": "complex", "s2": "simple"}
    rescan.update("s0", label="artefact")
    assert rescan.unmatched() == [("s5", Entry(note="lost"))]
    assert get_labels(make_book(tmp_path)) == {"s0": "complex", "s1": "simple", "s3": "artefact", "s5": ""}


def test_labels_follow_across_ra_zero(tmp_path):
    make_book(tmp_path, ra=np.full(6, 359.9999)).update("s1", label="complex")
    assert get_labels(make_book(tmp_path, prefix="t", ra=np.full(6, 0.0001), x=np.zeros(6))) == {
        "t1": "complex"
    }


@pytest.mark.parametrize("decimals", [0, 1, 2, 4])
def test_rounded_positions_still_lead_to_the_right_object(tmp_path, decimals):
    make_book(tmp_path).update("s2", label="complex")
    save_as_spreadsheet(tmp_path, lambda row: round_positions(row, decimals))
    assert get_labels(make_book(tmp_path, prefix="t")) == {"t2": "complex"}


def test_a_new_sky_in_the_same_file_inherits_nothing(tmp_path):
    make_book(tmp_path).update("s2", label="complex")
    assert get_labels(make_book(tmp_path, ra=np.full(6, 10.0))) == {}


def test_a_large_object_does_not_inherit_from_a_point_in_its_lobe(tmp_path):
    make_book(tmp_path, size_arcsec=np.full(6, 6.0), size=np.full(6, 3.0)).update("s0", label="simple")
    giant = {"size_arcsec": [400.0], "size": [200.0], "dec": lambda dec: dec + 80 * ARCSEC, "y": [40.0]}
    assert get_labels(make_book(tmp_path, 1, prefix="t", **giant)) == {}


def test_of_two_labels_on_one_object_the_nearer_counts_and_both_are_kept(tmp_path):
    close = make_book(tmp_path, 2, dec=np.array([5, 1]) * ARCSEC)
    close.update_many({"s0": {"label": "simple"}, "s1": {"label": "complex"}})
    merged = make_book(tmp_path, 1, prefix="t", dec=[0.0])
    assert get_labels(merged) == {"t0": "complex"}
    merged.update("t0", label="")
    assert get_labels(make_book(tmp_path, 1, prefix="t", dec=[0.0])) == {}
    assert merged.unmatched() == [("s0", Entry("simple"))]


def test_without_a_wcs_labels_follow_file_and_pixel(tmp_path):
    make_book(tmp_path, sky=False).update("s2", label="complex")
    assert get_labels(make_book(tmp_path, sky=False, prefix="t", y=lambda y: y + 4)) == {"t2": "complex"}
    assert get_labels(make_book(tmp_path, sky=False, file=["/moved/mosaic.fits"] * 6)) == {"s2": "complex"}
    assert get_labels(make_book(tmp_path, sky=False, file=["/data/other.fits"] * 6)) == {}


def test_a_file_with_the_name_of_an_existing_one_is_another_image(tmp_path):
    (tmp_path / "a.png").touch()
    make_book(tmp_path, 1, sky=False, file=[str(tmp_path / "a.png")]).update("s0", label="complex")
    assert get_labels(make_book(tmp_path, 1, sky=False, file=["/elsewhere/a.png"])) == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,label,note\ns0,simple,caf\xe9\n", "UTF-8"),
        (b"PK\x03\x04rest of a workbook", "spreadsheet"),
        (b"name,verdict\ns0,simple\n", "needs a column 'label'"),
        (b"name,label\ns0,simple\ns1,maybe\n", "line 3: 'maybe' is not a label"),
        (b'name,label,note\ns0,simple,"open\ns1,simple,\n', "quotation"),
        (b"name,label,Label\ns0,simple,complex\n", "two columns"),
        (b"name,label,format\ns0,simple,v3\n", "newer skysift"),
    ],
)
def test_an_unreadable_file_is_never_overwritten(tmp_path, content, cause):
    book = make_book(tmp_path)
    book.update("s0", label="simple")
    (tmp_path / "labels.csv").write_bytes(content)
    for action in (book.entries, lambda: book.update("s4", label="complex")):
        with pytest.raises(SkysiftError, match=f"labels.csv.*{cause}"):
            action()
    assert (tmp_path / "labels.csv").read_bytes() == content


def test_a_failed_save_is_not_shown_as_saved(tmp_path, monkeypatch):
    book = make_book(tmp_path)
    book.update("s0", label="simple")

    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        book.update("s0", label="complex")
    assert get_labels(book) == {"s0": "simple"}


def test_threads_sharing_two_books_lose_nothing(tmp_path):
    books = [make_book(tmp_path, 40), make_book(tmp_path, 40)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda i: books[i % 2].update(f"s{i}", label="complex"), range(40)))
    assert len(books[0].entries()) == len(books[1].entries()) == 40


LABELLING_SCRIPT = """
import sys
from tests.runs.test_labels import make_book
book = make_book(sys.argv[1], 5000)
for i in range(int(sys.argv[2]), 5000, 2):
    book.update(f"s{i}", label="complex")
    print(f"s{i}", flush=True)
"""


def test_two_processes_killed_while_saving_lose_nothing(tmp_path):
    root, saved = Path(__file__).parents[2], set()
    commands = [[sys.executable, "-c", LABELLING_SCRIPT, str(tmp_path), start] for start in "01"]
    servers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root) for command in commands]
    for server in servers:
        saved |= {server.stdout.readline().strip() for _ in range(15)}
    for server in servers:
        server.kill()
        saved |= set(server.communicate()[0].split())
    book = make_book(tmp_path, 5000)
    book.update("s4999", label="simple")
    assert len(saved) >= 30
    assert saved <= set(book.entries())
