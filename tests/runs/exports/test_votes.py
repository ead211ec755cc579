import csv
import json

import pytest

from skysift.runs.folder import open_run
from skysift.runs.labels import Entry, LabelBook
from tests.cli.commands import run_command


@pytest.fixture
def write_classifications(run, tmp_path):
    """Writes what Zooniverse would export after (volunteer, name, answer) classifications of the run."""
    run_command("export", run.path, "--zooniverse", tmp_path / "subjects")
    with (tmp_path / "subjects" / "manifest.csv").open(newline="", encoding="utf-8") as file:
        subjects = dict(zip(run.table["name"].tolist(), csv.DictReader(file), strict=True))

    def write(*classifications):
        with (tmp_path / "votes.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["classification_id", "user_name", "created_at", "annotations", "subject_data"])
            for number, (volunteer, name, answer) in enumerate(classifications):
                tasks = answer if isinstance(answer, dict) else {"T0": answer}
                annotations = [{"task": key, "task_label": f"{key}?", "value": v} for key, v in tasks.items()]
                subject = {
                    "retired": {"id": number} if number % 2 else None,
                    **subjects.get(name, {"name": name}),
                }
                when = f"2025-03-01 10:00:{number:02} UTC"
                writer.writerow(
                    [number, volunteer, when, json.dumps(annotations), json.dumps({"7": subject})]
                )
        return tmp_path / "votes.csv"

    return write


def test_the_commonest_answer_becomes_the_label(run, write_classifications):
    votes = write_classifications(
        ("u1", "=1+1", "![c.png](c.png =60x) **Complex**"),
        ("u2", "=1+1", "complex"),
        ("u3", "=1+1", "Simple"),
        ("u1", "field.png", "Simple"),
        ("u1", "field.png", "Simple"),
        ("u1", "field.png", "Artifact"),
        ("u1", "a}b", "Simple"),
        ("u2", "a}b", "Complex"),
        ("u3", "a}b", None),
        ("u1", "from another project", "Simple"),
    )
    output = run_command("import", run.path, votes)
    assert LabelBook(run).entries() == {
        "=1+1": Entry("complex", source="zooniverse", votes="complex 2, simple 1"),
        "field.png": Entry("artefact", source="zooniverse", votes="artefact 1"),
        "a}b": Entry(votes="complex 1, simple 1"),
    }
    assert "6 votes, and labelled 2" in output
    assert "too few votes: 1" in output
    assert "match no candidate of this run: 1" in output
    run_command("import", run.path, votes, "--min-votes", 3)
    assert [name for name, entry in LabelBook(run).entries().items() if entry.label] == ["=1+1"]


def test_the_users_own_labels_are_never_replaced(run, write_classifications):
    book = LabelBook(run)
    book.update("a}b", label="simple", note="mine")
    votes = write_classifications(*[("u1", name, "Complex") for name in ("a}b", "=1+1", "field.png")])
    assert "disagree with 1: a}b" in run_command("import", run.path, votes)
    book.update("=1+1", label="artefact")
    text = book.path.read_text(encoding="utf-8")
    book.path.write_text(text.replace("field.png,complex", "field.png,interesting"), encoding="utf-8")
    output = run_command("import", run.path, votes)
    assert "Kept 3 of your own" in output
    assert "disagree with 2" in output  # A vote for complex agrees with interesting.
    assert [entry.label for _, entry in sorted(book.entries().items())] == [
        "artefact",
        "simple",
        "interesting",
    ]
    assert book.entries()["a}b"] == Entry("simple", note="mine", votes="complex 1")


def test_other_answers_must_be_explained(run, write_classifications):
    votes = write_classifications(
        ("u1", "a}b", "Yes"), ("u2", "a}b", "Not complex"), ("u3", "=1+1", "Not complex")
    )
    assert "'not complex', 'yes'" in run_command("import", run.path, votes, exit_code=1)
    assert not (run.path / "labels.csv").exists()
    run_command("import", run.path, votes, "--answer", "YES=complex", "--answer", "Not complex=ignore")
    assert LabelBook(run).entries() == {"a}b": Entry("complex", source="zooniverse", votes="complex 1")}


def test_the_question_is_chosen_only_if_there_is_no_doubt(run, write_classifications):
    drawing, combined = [{"x": 1, "y": 2}], [{"task": "T3", "value": ["Interesting"]}]
    run_command(
        "import",
        run.path,
        write_classifications(("u1", "a}b", {"T0": "Nice!", "T1": drawing, "T2": combined})),
    )
    assert LabelBook(run).entries()["a}b"].label == "interesting"
    votes = write_classifications(("u1", "a}b", {"T0": "Simple", "T1": "Artefact"}))
    assert "--task: T0 'T0?'; T1 'T1?'" in run_command("import", run.path, votes, exit_code=1)
    run_command("import", run.path, votes, "--task", "t1")
    assert LabelBook(run).entries()["a}b"].label == "artefact"


def test_a_cell_of_170_kilobytes_is_imported(run, write_classifications):
    drawing = [{"x": index, "y": index} for index in range(8000)]
    votes = write_classifications(("u1", "a}b", {"T0": "Simple", "T1": drawing}))
    assert votes.stat().st_size > 170_000
    run_command("import", run.path, votes)
    assert LabelBook(run).entries()["a}b"].label == "simple"


def test_votes_follow_their_objects_into_a_new_scan(write_classifications, finished, sky, tmp_path):
    run_command("scan", finished / "sky.fits", "-o", tmp_path / "scan", "--measure", "gzip")
    run_command(
        "import", tmp_path / "scan", write_classifications(("u1", "<script>alert(1)</script>", "Complex"))
    )
    scan, jet = open_run(tmp_path / "scan"), sky.truth[1]
    (row,) = scan.table[scan.table["name"] == next(iter(LabelBook(scan).entries()))]
    assert (row["x"], row["y"]) == pytest.approx((jet["x"], jet["y"]), abs=jet["size"] / 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,label\na,simple\n", "not a classification export"),
        ("annotations,subject_data\n[],{}\n", "has no answers"),
        ("annotations,subject_data\n[],{}\n[1],{}\n", "line 3"),
        ("annotations,subject_data\n[],{oops\n", "line 2"),
        (
            'annotations,subject_data\n"[{""value"":""simple""}]","{""1"":{""a"":2}}"\n',
            "none of its 1 subjects",
        ),
    ],
)
def test_other_files_are_refused(run, tmp_path, text, cause):
    (tmp_path / "votes.csv").write_text(text)
    assert cause in run_command("import", run.path, tmp_path / "votes.csv", exit_code=1)
