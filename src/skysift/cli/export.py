"""``skysift export``."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
lazy import numpy as np
lazy from astropy.table import Table

from skysift.cli.messages import echo_lines, format_count
from skysift.cli.overlay_option import (
    OVERLAY_CONTEXT_SETTINGS,
    get_overlay_paths,
    open_overlays,
    overlay_option,
)
from skysift.cli.progress import show_progress
lazy from skysift.objects.components import get_components
lazy from skysift.objects.features import get_features
lazy from skysift.runs.crossmatch.storage import read_matches
lazy from skysift.runs.decisions.api import format_decision_warnings
lazy from skysift.runs.exports.choice import choose
lazy from skysift.runs.exports.cutouts import write_cutouts
lazy from skysift.runs.exports.files import TableFormat, get_export_format, write_file
lazy from skysift.runs.exports.moc import write_moc
lazy from skysift.runs.exports.stamps import has_pixels
lazy from skysift.runs.folder import Run, open_run
lazy from skysift.runs.label_entry import LABELS, parse_label
lazy from skysift.runs.labels import LabelBook
lazy from skysift.runs.zooniverse.subjects import write_subjects
lazy from skysift.visualization.overlays import OverlaySet

_PATH = click.Path(path_type=Path)


def _check_suffix(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        try:
            get_export_format(path)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return path


def _parse_labels(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    labels: list[str] = []
    for word in (word.strip().lower() for text in texts for word in text.split(",")):
        if word in ("any", "none"):
            labels += LABELS if word == "any" else [""]
        elif label := parse_label(word):
            labels.append(label)
        else:
            raise click.BadParameter(f"{word!r} is not one of {', '.join(LABELS)}, any or none")
    return labels


@click.command("export", context_settings=OVERLAY_CONTEXT_SETTINGS)
@click.argument("run_directory", type=_PATH, metavar="RUN")
@click.option(
    "-o",
    "--output",
    type=_PATH,
    callback=_check_suffix,
    metavar="FILE",
    help="A table (.csv .ecsv .vot .parquet .fits .tex) or outlines (.reg for DS9, .crtf for CASA, "
    ".moc.fits for a MOC).",
)
@click.option(
    "--columns",
    metavar="LIST",
    help="A table's columns, such as name,ra,dec,label. [default: all, or for .tex seven that fit a page]",
)
@click.option("--cutouts", type=_PATH, metavar="DIR", help="A directory of FITS cutouts.")
@click.option(
    "--zooniverse", type=_PATH, metavar="DIR", help="A directory of pictures with a Zooniverse manifest."
)
@overlay_option
@click.option("--selected", is_flag=True, help="Only what the run's cut selected as complex.")
@click.option("--min-complexity", type=float, metavar="SCORE", help="Only scores of this much or more.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    callback=_parse_labels,
    metavar="LABEL",
    help="Only complex (interesting included), simple, artefact, interesting, any or none. May be repeated.",
)
@click.option(
    "--tag", "tags", multiple=True, metavar="TAG", help="Only candidates with this tag. May be repeated."
)
@click.option("--disputed", is_flag=True, help="Only candidates whose labels disagree or conflict.")
@click.option("--objects", is_flag=True, help="One row for each object, merging a catalogue's rows.")
@click.option("--components", is_flag=True, help="A table of the chosen candidates' components instead.")
@click.option("--features", is_flag=True, help="A table of the chosen candidates' shape features instead.")
@click.option(
    "--sort",
    type=click.Choice(["complexity", "novelty", "relevance"]),
    default="complexity",
    show_default=True,
    help="The order. Relevance starts from novelty and learns from what is labelled interesting.",
)
@click.option(
    "--matched/--unmatched",
    default=None,
    help="Only candidates with a match from `skysift match`, or with none.",
)
@click.option(
    "--match-name",
    "match_names",
    multiple=True,
    metavar="NAME",
    help="The catalogue that --matched or --unmatched refers to. May be repeated. [default: all]",
)
@click.option(
    "--top", type=click.IntRange(min=1), metavar="N", help="Only the best N that pass the other filters."
)
@click.option(
    "--width",
    type=click.IntRange(1, 10_000),
    metavar="PIXELS",
    help="The side of every cutout or picture, in the image's pixels. [default: to suit each candidate]",
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier export.")
def export_command(
    run_directory: Path,
    output: Path | None,
    columns: str | None,
    cutouts: Path | None,
    zooniverse: Path | None,
    overlay: tuple[str, ...],
    components: bool,
    features: bool,
    width: int | None,
    overwrite: bool,
    **filters: Any,
) -> None:
    """Write a run's candidates and labels for other tools.

    Every candidate is exported, best first, unless a filter leaves it out.
    """
    if [output, cutouts, zooniverse].count(None) != 2:
        raise click.UsageError("give one of -o FILE, --cutouts DIR and --zooniverse DIR")
    if output and width:
        raise click.UsageError("--width is for --cutouts and --zooniverse")
    if (overlay_paths := get_overlay_paths(overlay)) and not zooniverse:
        raise click.UsageError("--overlay is for --zooniverse")
    if components and features:
        raise click.UsageError("give only one of --components and --features")
    for name, value in {"components": components, "features": features, "columns": columns}.items():
        if value and not (output and isinstance(get_export_format(output), TableFormat)):
            raise click.UsageError(f"--{name} needs -o FILE with a table's suffix")
    run = open_run(run_directory)
    table = choose(run, **filters)
    prefix = ""
    if output:
        exported = get_components(table) if components else get_features(table) if features else table
        names = [name.strip() for name in columns.split(",")] if columns else []
        written_count = write_file(run, exported, output, columns=names, overwrite=overwrite)
        remarks = list(_format_region_warnings(table, written_count, output))
        if components:
            written_count, prefix = len(table), f"{format_count(written_count, 'component')} of "
        elif features:
            prefix = "the features of "
    else:
        overlays = open_overlays(overlay_paths, table)
        _write_directory(run, table, cutouts, zooniverse, overlays, width_pix=width, overwrite=overwrite)
        written_count, remarks = len(table), list(_format_directory_warnings(run, table))
    book = LabelBook(run)
    remarks += book.format_conflict_report()
    remarks += format_decision_warnings(run, book.get_annotations())
    remarks += read_matches(run).format_warnings()
    if unmatched := len(book.unmatched()):
        remarks.append(f"Rows of labels.csv that match no candidate, and so are not exported: {unmatched:,}.")
    total = format_count(len(run.table), "candidate")
    if filters["objects"] and run.objects:
        total = format_count(run.objects.count, "object")
        if unassigned_count := np.count_nonzero(run.table["object_id"] == 0):
            remarks.append(f"Rows that lie on no object, and so are not exported: {unassigned_count:,}.")
    click.echo(f"Wrote {prefix}{written_count:,} of {total} to {output or cutouts or zooniverse}.")
    echo_lines(remarks, err=True)


def _write_directory(
    run: Run,
    table: Table,
    cutouts: Path | None,
    zooniverse: Path | None,
    overlays: OverlaySet | None,
    **keywords: Any,
) -> None:
    with show_progress("Exporting") as on_progress:
        if cutouts:
            write_cutouts(run, table, cutouts, on_progress=on_progress, **keywords)
        if zooniverse:
            write_subjects(run, table, zooniverse, overlay=overlays, on_progress=on_progress, **keywords)


def _format_directory_warnings(run: Run, table: Table) -> Iterator[str]:
    if blank := len(table) - has_pixels(run, table).sum():
        yield f"Blank, since no usable image covers them: {blank:,}. Leave them out with --min-complexity 0."


def _format_region_warnings(table: Table, written_count: int, output: Path) -> Iterator[str]:
    if isinstance(export_format := get_export_format(output), TableFormat):
        return
    if export_format.write is write_moc:
        if written_count < len(table):
            yield f"Left out, since they have no outline on the sky: {len(table) - written_count:,}."
        return
    if written_count < len(table):
        yield f"Not drawn, since they have no position: {len(table) - written_count:,}."
    in_pixels = np.isnan(table["ra"]) & np.isfinite(table["x"])
    if in_pixels.any():
        images = len(set(table["file"][in_pixels].tolist()))
        warning = (
            f" They belong to {images:,} different images; each label names its own." if images > 1 else ""
        )
        yield f"In pixels, since their image has no sky coordinates: {in_pixels.sum():,}.{warning}"
