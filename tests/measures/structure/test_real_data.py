"""The figures in docs/performance.md, less a source or two of slack for other library versions."""

import pytest

import skysift
from tests.cli.commands import run_command
from tests.grading import list_marked_fields, load_grader
from tests.measures.structure.drawing import count_near


@pytest.mark.parametrize(
    ("name", "options", "best", "loss"),
    [
        ("first-raw", [], 0.958, 0.02),
        ("first-png", ["--beam", "3px"], 0.91, 0.02),
        ("first-png", [], 0.9, 0.03),
    ],
)
def test_cutouts(data, tmp_path, name, options, best, loss):
    run_command("score", data / name / "images", *options, "-o", tmp_path / "run")
    figures = load_grader(data).cutouts(tmp_path / "run", data / name / "labels.csv")
    assert figures["best"] >= best
    assert figures["best"] - figures["automatic"] <= loss


@pytest.mark.parametrize(("name", "recall"), [("plain", 0.985), ("crowded", 0.94)])
def test_mosaics(data, tmp_path, name, recall):
    run_command("scan", data / "patchwork" / f"{name}.fits.fz", "-o", tmp_path / "run")
    figures = load_grader(data).blind(tmp_path / "run", data / "patchwork" / f"{name}-truth.csv")
    assert figures["recall"] >= recall
    assert figures["candidates_per_object"] <= 1.2


def test_fields(data, tmp_path):
    run_command("scan", *list_marked_fields(data), "-o", tmp_path / "run")
    figures = load_grader(data).field(tmp_path / "run", data / "fields" / "OBJECTS.csv")
    assert figures["extended"] >= 0.9
    assert figures["artefact"] <= 0.25


def select_objects(path):
    table = skysift.scan(path)
    return table[table["is_complex"]]


def test_pure_sidelobes_are_not_selected(data):
    assert not len(select_objects(data / "vlass" / "sidelobes-only.fits"))


def test_few_points_among_sidelobes_are_selected(data):
    directory = data / "fields" / "sourcery"
    table = skysift.score(directory / "kat7restored.fits", catalog=directory / "kat7restored.gaul.fits")
    assert (len(table), table["is_complex"].sum() <= 3) == (43, True)


def test_a_nebula_and_a_shell_are_separate_objects(data):
    table = select_objects(data / "fields" / "caesar" / "ScorpioFaintSNRField.fits")
    table = table[table["size"] > 100]
    assert (len(table), count_near(table, 445, 425, 30), count_near(table, 530, 670, 60)) == (2, 1, 1)


def test_a_halo_is_separate_from_the_relic_beside_it(data):
    table = select_objects(data / "fields" / "Halo-FDCA" / "A2744_JVLA.image.fits")
    assert count_near(table, 198, 191, 8) == 1
    assert (table["size"] > 30).sum() >= 2


def test_fornax_a_is_one_object(data):
    table = select_objects(data / "fields" / "SHAMFI" / "NGC_1316_I_20cm_fev1989_i.fits")
    assert table["flux"][0] > 0.98 * table["flux"].sum()
