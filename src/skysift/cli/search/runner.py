"""Running a search into a run directory, for ``scan``, ``score`` and ``demo``."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from skysift.cli.messages import echo_lines, format_count
from skysift.cli.progress import report_compilation, show_progress
from skysift.cli.search.summary import format_summary, format_warnings
from skysift.errors import SkysiftError
from skysift.io.files import to_absolute_path
from skysift.io.images.reader import list_images
from skysift.measures import DEFAULT_MEASURE
from skysift.review.gallery import update_gallery_labels, update_gallery_matches, write_gallery
from skysift.runs.checkpoints import DiskCheckpointStore
from skysift.runs.folder import CHECKPOINT_DIRECTORY, WORK_DIRECTORY, Run, is_run_output
from skysift.runs.writer import commit_run, lock_output_directory
from skysift.search.pipeline import run_search
from skysift.search.records.metadata import SearchMode
from skysift.search.settings import SettingKeywords, find_measure_for_settings, make_settings
lazy from skysift.runs.calibration import read_calibration


def run_search_command(
    output_directory: Path,
    mode: SearchMode,
    sources: Sequence[str | Path],
    *,
    overwrite: bool = False,
    measure: str | None = None,
    cut: str | None = None,
    window: int | None = None,
    percentile: float | None = None,
    calibration: Path | None = None,
    noise_map: Sequence[str] = (),
    **keywords: Any,
) -> Run:
    """Search ``sources`` with a progress bar, write the run with its gallery, and print a summary."""
    keywords |= _resolve_measure_options(
        measure, cut, {"window": window, "percentile": percentile}, calibration
    )
    keywords["noise_map"] = noise_map[0] if len(noise_map) == 1 else list(noise_map) or None
    images = _list_input_images(sources)
    with (
        _show_resume_hint(output_directory),
        lock_output_directory(output_directory, overwrite=overwrite),
        report_compilation(),
    ):
        with show_progress("Scanning" if mode is SearchMode.SCAN else "Scoring") as on_progress:
            checkpoints = DiskCheckpointStore(output_directory / CHECKPOINT_DIRECTORY, on_progress)
            result = run_search(mode, images, checkpoints=checkpoints, **keywords)
        input_paths = [str(to_absolute_path(source)) for source in sources]
        run = commit_run(result, output_directory, checkpoints, input_paths, write_gallery)
        update_gallery_labels(run)
        update_gallery_matches(run)
    echo_lines(_format_resume_summary(checkpoints))
    echo_lines(format_summary(run))
    echo_lines(format_warnings(run), err=True)
    return run


@contextmanager
def _show_resume_hint(output_directory: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if (output_directory / WORK_DIRECTORY).exists():
            click.echo("Finished work is kept: give the same command again to continue.", err=True)
        raise


def _resolve_measure_options(
    measure: str | None, cut: str | None, settings: SettingKeywords, calibration: Path | None
) -> SettingKeywords:
    """Return the measure, its settings and the cut. Explicit options override the calibration."""
    overrides = {name: value for name, value in settings.items() if value is not None}
    if overrides and measure is None:
        measure = find_measure_for_settings(set(overrides))
    keywords: SettingKeywords = {"measure": measure or DEFAULT_MEASURE}
    calibrated = None if calibration is None else read_calibration(calibration)
    try:
        if calibrated:
            keywords = calibrated.get_search_options(measure)
        keywords |= overrides | ({} if cut is None else {"cut": cut})
        make_settings(**keywords)
    except SkysiftError as error:
        raise click.UsageError(str(error)) from None
    return keywords


def _list_input_images(sources: Sequence[str | Path]) -> list[Path]:
    """Return the files to search, excluding any that a run wrote."""
    images = [path for path in list_images(sources) if not is_run_output(path)]
    if not images:
        raise SkysiftError(f"{sources[0]}: is the output of a run, not an image to search")
    return images


def _format_resume_summary(checkpoints: DiskCheckpointStore) -> Iterator[str]:
    if checkpoints.reused_count:
        yield f"Resumed an interrupted run, reusing {format_count(checkpoints.reused_count, 'checkpoint')}."
    if checkpoints.unused_names:
        unused = format_count(len(checkpoints.unused_names), "checkpoint")
        yield f"Inputs, settings or skysift changed since the interrupted run: discarded {unused}."
