"""The grader that comes with the real data, for tests and benchmarks."""

import csv
import runpy
from types import SimpleNamespace


def load_grader(data):
    """Return a namespace whose ``cutouts``, ``blind`` and ``field`` take a run directory and a truth file."""
    return SimpleNamespace(**runpy.run_path(str(data.parent / "tools" / "grade.py")))


def list_marked_fields(data):
    """Return the images in which objects and artefacts are marked."""
    with (data / "fields" / "OBJECTS.csv").open(newline="") as file:
        return sorted({data / "fields" / row["file"] for row in csv.DictReader(file)})
