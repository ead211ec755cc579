"""``skysift study``."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from skysift.cli import options
from skysift.cli.messages import echo_lines
from skysift.cli.progress import report_compilation, show_progress
lazy from skysift.runs.folder import METADATA_FILE
lazy from skysift.study.api import run_study
lazy from skysift.study.methods import METHODS, PAPER_PREVALENCE
lazy from skysift.study.results import SetResults, StudyRecord
lazy from skysift.study.writer import check_output_directory


def _make_numeric_option(
    name: str, metavar: str, allowed: click.ParamType, default: int, description: str
) -> Any:
    return click.option(
        name, type=allowed, default=default, show_default=True, metavar=metavar, help=description
    )


@click.command("study")
@click.argument("cutouts", nargs=-1, required=True, metavar="CUTOUTS...")
@click.option("--labels", metavar="FILE", help="A table of file names and labels. A reviewed run needs none.")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The directory to write.",
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier study.")
@click.option(
    "--test", multiple=True, metavar="CUTOUTS", help="A second set, on which to evaluate the methods."
)
@click.option("--test-labels", metavar="FILE", help="The second set's labels.")
@options.beam_option
@click.option("--test-beam", metavar="BEAM", help="The second set's beam, where it differs from --beam.")
@options.image_options
@_make_numeric_option("--percentile", "P", click.FloatRange(0, 100), 90, "Zero the pixels below it.")
@_make_numeric_option("--crop", "PIXELS", click.IntRange(1), 64, "The frame's side.")
@_make_numeric_option("--max-window", "PIXELS", click.IntRange(1), 25, "The widest window to try.")
@_make_numeric_option("--seed", "N", click.IntRange(0), 0, "Fixes every random draw.")
@options.workers_option
def study_command(
    cutouts: tuple[str, ...], output: Path, overwrite: bool, test: tuple[str, ...], **keywords: Any
) -> None:
    """Calibrate and compare the methods on your own labels.

    CUTOUTS are FITS, PNG or JPEG files, directories of them, or one run that you have labelled in `skysift
    review`. Labels are complex/simple, yes/no or 1/0. Writes report.html, study.json and PDF figures.
    """
    for option, images, labels in (
        ("--labels", cutouts, keywords["labels"]),
        ("--test-labels", test, keywords["test_labels"]),
    ):
        if images and labels is None and not Path(images[0], METADATA_FILE).is_file():
            raise click.UsageError(f"{images[0]} is not a reviewed run, so it needs {option} FILE")
    if not test and (keywords["test_labels"] or keywords["test_beam"]):
        raise click.UsageError("--test-labels and --test-beam need --test")

    check_output_directory(output, overwrite=overwrite)
    with report_compilation(), show_progress("Studying") as on_progress:
        study = run_study(cutouts, test=test or None, progress=on_progress, **keywords)
        report = study.write(output, overwrite=overwrite)
    echo_lines(_format_summary(study.record))
    click.echo(f"Open {report}. To search with the best method:\n  {study.format_command(output)}")


def _format_summary(record: StudyRecord) -> Iterator[str]:
    low, high = record.window_range
    yield from record.notes
    yield f"Calibrated window: {record.window} pixels (95% range {low} to {high})."
    if record.training:
        yield from _format_metrics_table("training", record.training)
    yield from _format_metrics_table("test" if record.training else "labelled", record)
    if rarity := record.rarity:
        figures = ", ".join(f"{name} {score.auc:.2f}" for name, score in rarity.scores.items())
        yield f"AUC for the {rarity.rare:,} sources labelled interesting: {figures}."
    best = record.recommendation.method
    yield f"Best method: {METHODS[best].title}, which selects {record.methods[best].cut}."


def _format_metrics_table(title: str, results: SetResults) -> Iterator[str]:
    labels, prevalence = results.labels, f"at {PAPER_PREVALENCE:.0%} complex"
    yield f"On the {title} set of {labels.complex:,} complex and {labels.simple:,} simple sources:"
    yield f"  {'':30}{'recall':>7}{'FPR':>7}{'informedness':>14}{prevalence:>16}"
    for name, method in results.methods.items():
        rates = f"{method.recall:7.2f}{method.false_positive_rate:7.2f}{method.informedness:14.2f}"
        rare = results.paper_share.methods[name].informedness
        yield f"  {METHODS[name].title:30}{rates}{rare:16.2f}{'  in-sample' * method.in_sample}"
