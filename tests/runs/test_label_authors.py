"""Labels of several authors: isolation, consensus, stale edits and concatenated files."""

import os

import pytest

from skysift.errors import SkysiftError
from skysift.runs.labels import Entry, StaleEditError
from tests.runs.test_labels import get_labels, make_book, read_rows


def concatenate_files(directory, *sources):
    content = b"".join(
        item if isinstance(item, bytes) else (item / "labels.csv").read_bytes() for item in sources
    )
    (directory / "labels.csv").write_bytes(content)


@pytest.fixture
def copies(tmp_path):
    directories = tmp_path / "first", tmp_path / "second"
    for directory in directories:
        directory.mkdir()
    return directories


def test_an_author_changes_only_their_own_entry(tmp_path):
    make_book(tmp_path, author="Alice").update("s0", label="complex", tags="ring", note="round")
    bob = make_book(tmp_path, author="=bob")
    assert bob.update("s0", label="simple", tags="blend, ring", note="two") == Entry(
        "simple", ("blend", "ring"), "two"
    )
    assert make_book(tmp_path).entries() == {"s0": Entry("", ("blend", "ring"), "=bob: two\nAlice: round")}
    assert bob.get_disputed()["s0"].format_labels() == "=bob: simple; Alice: complex"
    assert [(row["author"], row["format"]) for row in read_rows(tmp_path)] == [
        ("Alice", "v2"),
        ("'=bob", "v2"),
    ]
    bob.update("s0", label="", tags="", note="")
    make_book(tmp_path, author=" ALICE").update("s0", note="")
    assert bob.entries() == {"s0": Entry("complex", ("ring",))}
    assert bob.get_disputed() == {}


def test_composed_and_decomposed_names_are_one_author(tmp_path):
    make_book(tmp_path, author="Zo\u00eb").update("s0", label="complex")
    make_book(tmp_path, author="Zoe\u0308").update("s0", label="simple")
    assert get_labels(make_book(tmp_path)) == {"s0": "simple"}


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("complex simple", ""),
        ("complex simple simple", "simple"),
        ("complex interesting", "interesting"),
        ("complex complex interesting", "complex"),
        ("complex interesting artefact", "interesting"),
        ("complex interesting simple simple", ""),
    ],
)
def test_the_consensus_is_the_commonest_label(tmp_path, labels, expected):
    for index, label in enumerate(labels.split()):
        make_book(tmp_path, author=f"author {index}").update("s0", label=label)
    assert get_labels(make_book(tmp_path)) == {"s0": expected}


def test_an_authors_label_takes_precedence_over_an_imported_one(tmp_path):
    make_book(tmp_path).update("s0", label="simple", source="zooniverse", votes="simple 3")
    book = make_book(tmp_path, author="alice")
    book.update("s0", label="complex")
    assert book.entries() == {"s0": Entry("complex", votes="simple 3")}
    assert book.get_annotations()["s0"].format_labels() == "zooniverse: simple; alice: complex"


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs user ids")
def test_only_the_owner_of_the_directory_is_the_unnamed_author(tmp_path, monkeypatch):
    make_book(tmp_path).update("s0", label="complex")
    monkeypatch.setattr(os, "getuid", lambda: tmp_path.stat().st_uid + 1)
    monkeypatch.setenv("LOGNAME", "bob")
    make_book(tmp_path).update("s0", label="simple")
    assert [(row["author"], row["label"]) for row in read_rows(tmp_path)] == [
        ("", "complex"),
        ("bob", "simple"),
    ]


def test_every_authors_label_follows_a_new_search(tmp_path):
    for author in ("alice", "bob"):
        make_book(tmp_path, author=author).update("s2", label="complex")
    rescan = make_book(tmp_path, prefix="t", author="bob")
    rescan.update("t2", label="simple")
    assert (
        make_book(tmp_path, prefix="t").get_disputed()["t2"].format_labels() == "alice: complex; bob: simple"
    )
    assert rescan.unmatched() == []


def test_a_stale_edit_is_refused_and_a_retry_is_not(tmp_path):
    book = make_book(tmp_path)
    book.update("s0", label="simple", note="first")
    (keys,) = read_rows(tmp_path)
    with pytest.raises(StaleEditError) as error:
        book.compare_and_update(keys, "", expected={"note": ""}, changes={"note": "second"})
    assert error.value.current == book.entries()["s0"] == Entry("simple", note="first")
    for _ in range(2):
        book.compare_and_update(keys, "", expected={"note": "first "}, changes={"note": "second"})
    assert book.entries() == {"s0": Entry("simple", note="second")}


def test_concatenated_files_merge_whatever_their_columns(tmp_path, copies):
    note = 'a "quoted" header:\nname,label\nends here'
    make_book(copies[0], author="alice").update("s0", label="complex", tags="name", note=note)
    make_book(copies[1], author="bob").update("s0", label="complex", tags="name", note="label")
    typed = "\ufeffLabel;Name;z\r\nSimple;s1;0,5\r\n".encode()
    concatenate_files(tmp_path, b"name,label\ns2,artefact\n", copies[0], typed, copies[1], copies[0])
    book = make_book(tmp_path, author="alice")
    assert get_labels(book) == {"s0": "complex", "s1": "simple", "s2": "artefact"}
    assert book.get_annotations()["s0"].get_entry("alice").note == note
    assert book.format_conflict_report() == book.unmatched() == []
    book.update("s0", tags="")
    assert [(row["name"], row["z"]) for row in read_rows(tmp_path)] == [
        ("s2", ""),
        ("s0", ""),
        ("s1", "0,5"),
        ("s0", ""),
    ]


def test_an_error_in_a_concatenated_file_names_its_table(tmp_path):
    concatenate_files(tmp_path, b"name,label\ns0,simple\n", b"label,name\nmaybe,s1\n")
    with pytest.raises(
        SkysiftError, match=r"labels.csv \(the table that starts at line 3\), line 2: 'maybe'"
    ):
        make_book(tmp_path).entries()


@pytest.mark.parametrize("step", [1, -1])
def test_conflicting_rows_are_reported_and_kept_until_the_author_labels_again(tmp_path, step):
    rows = [b"s0,simple,blend,old,2026-01-01T10:00:00Z\n", b"s0,complex,ring,new,2026-01-02T10:00:00Z\n"]
    concatenate_files(tmp_path, *(b"name,label,tags,note,saved_at\n" + row for row in rows[::step]))
    book = make_book(tmp_path)
    assert book.entries() == {"s0": Entry("complex", ("ring", "blend"), "new\nold")}
    assert book.format_conflict_report()[1:] == [
        "  s0: unnamed has the labels complex and simple; complex is used",
        "  s0: unnamed has 2 different notes; they are joined",
    ]
    book.update("s0", tags="ring")
    assert make_book(tmp_path).entries() == {"s0": Entry("complex", ("ring",), "new\nold")}
    assert len(make_book(tmp_path).get_disputed()["s0"].conflicts) == 1
    book.update("s0", label="simple")
    assert [row["label"] for row in read_rows(tmp_path)] == ["simple"]
    assert book.get_disputed() == {}
