"""Writing a study to its output directory."""

import json
import os
from pathlib import Path

from skysift.errors import SkysiftError
from skysift.io.atomic import write_atomically
from skysift.runs.calibration import FIGURES, REPORT, STUDY_FILE
from skysift.runs.exports.output_paths import check_writable
from skysift.study.results import StudyResult
lazy from skysift.study.report import render_files


class Study(StudyResult):
    """A `StudyResult` that can be written to a directory."""

    def write(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Save ``study.json``, ``report.html`` and ``figures/*.pdf``, and return the report's path."""
        directory = Path(folder)
        check_output_directory(directory, overwrite=overwrite)
        # Every file is rendered before any is replaced. study.json, written last, marks a complete study.
        files = render_files(self, directory) | {STUDY_FILE: json.dumps(self.results, indent=1).encode()}
        (directory / FIGURES).mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            with write_atomically(directory / name) as temporary:
                temporary.write_bytes(content)
        return directory / REPORT


def check_output_directory(directory: Path, *, overwrite: bool) -> None:
    """Refuse a directory that is not writable, or that holds files which a study would replace."""
    check_writable(directory)
    existing = [name for name in (STUDY_FILE, REPORT, FIGURES) if (directory / name).exists()]
    if existing and not overwrite:
        raise SkysiftError(
            f"{directory}: already holds {existing[0]}; choose another, or pass `overwrite=True`"
        )
