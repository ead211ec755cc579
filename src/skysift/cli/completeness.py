"""``skysift completeness``."""

from pathlib import Path
from typing import Any

import click

from skysift.cli import options
from skysift.cli.messages import format_count
from skysift.cli.progress import report_compilation, show_progress
from skysift.errors import SkysiftError
lazy from skysift.runs.exports.output_paths import check_overwrite
lazy from skysift.runs.folder import open_run
lazy from skysift.search.records.metadata import SearchMode
lazy from skysift.simulate.morphologies import COMPLEX_KINDS
lazy from skysift.study.completeness import Design, plant_and_search, report
lazy from skysift.study.completeness.accuracy import format_accuracy
lazy from skysift.study.completeness.matching import Outcome


def _parse_number_list(ctx: click.Context, param: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else sorted({float(word) for word in text.split(",")})
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of numbers, such as 4,8,16") from None


def _parse_shape_list(ctx: click.Context, param: click.Parameter, text: str | None) -> list[str] | None:
    if text is None:
        return None
    known = click.Choice([*COMPLEX_KINDS, "point"], case_sensitive=False)
    return sorted({known.convert(word.strip(), param, ctx) for word in text.split(",")})


@click.command("completeness")
@click.argument("run_directory", type=click.Path(path_type=Path), metavar="RUN")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where to write. [default: RUN/completeness]",
)
@click.option("--overwrite", is_flag=True, help="Replace earlier results.")
@click.option(
    "--shapes",
    "kinds",
    callback=_parse_shape_list,
    metavar="LIST",
    help="[default: double,jet,bent,ring,diffuse]",
)
@click.option(
    "--sizes",
    "sizes_beams",
    callback=_parse_number_list,
    metavar="LIST",
    help="Extents in beams. [default: 4,8,16,32]",
)
@click.option(
    "--brightness",
    "surface_brightness",
    callback=_parse_number_list,
    metavar="LIST",
    help="Surface brightness over the local noise. [default: 0.5,1,2,4,8,16]",
)
@click.option(
    "--repeats", type=click.IntRange(min=1), metavar="N", help="Sources for each combination. [default: 10]"
)
@click.option(
    "--mosaics",
    type=click.IntRange(min=1),
    metavar="N",
    help="Use at most this many, at random. [default: 10]",
)
@click.option(
    "--seed", type=click.IntRange(min=0), metavar="N", help="Fixes the random choices. [default: 0]"
)
@options.workers_option
def completeness_command(
    run_directory: Path, output: Path | None, overwrite: bool, workers: int | None, **keywords: Any
) -> None:
    """Measure what a run misses, by planting simulated sources.

    They are added to the run's own mosaics as these are read, and the search is repeated with the run's
    settings and cut. No input is changed.
    """
    try:
        design = Design(**{name: value for name, value in keywords.items() if value is not None})
    except SkysiftError as error:
        raise click.UsageError(str(error)) from None
    run = open_run(run_directory)
    output = output or run.path / "completeness"
    check_overwrite([output / name for name in report.FILES], run, overwrite)
    with report_compilation(), show_progress("Planting and searching") as on_progress:
        trials = plant_and_search(run, design, workers=workers, on_progress=on_progress)
    method = f"{run.settings['measure']} measure; {run.metadata.cut}"
    report.write_report(
        trials, output, f"Completeness of {run.path.resolve().name} ({run.metadata.created})\n{method}"
    )

    mosaics = f"{len(set(trials['file'].tolist()))} of {format_count(len(run.metadata.images), 'mosaic')}"
    click.echo(
        f"Planted {format_count(len(trials), 'source')} in {mosaics}, "
        f"and recovered {trials['recovered'].sum():,}."
    )
    if len(trials) < design.source_count:
        click.echo(
            f"There was no free sky for {design.source_count - len(trials):,} more; they count neither way."
        )
    if run.metadata.mode is SearchMode.CATALOGUE:
        click.echo("Each was scored at its true position: what the catalogue itself misses is not counted.")
    if joined_count := (trials["outcome"] == Outcome.JOINED.value).sum():
        click.echo(f"Joined to a neighbour, and so counted as missed: {joined_count:,}.")
    click.echo("\n".join([*report.format_summary(trials), *format_accuracy(trials)]))
    click.echo(f"Open {output / report.PLOT_FILE}, or the table {output / report.SUMMARY_FILE}.")
