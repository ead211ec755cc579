"""The summary that ends a search: what was read, what was selected, and what to open."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator
from math import isfinite, prod
from os.path import basename
from pathlib import Path
lazy from subprocess import list2cmdline

import numpy as np
from astropy.table import Table

from skysift.cli.messages import format_count
from skysift.errors import SkysiftError
from skysift.runs.crossmatch.storage import read_matches
from skysift.runs.folder import GALLERY_FILE, LABELS_FILE, METADATA_FILE, Run
from skysift.runs.population.orders import NO_NOVELTY_REASON, get_unusual_rows
from skysift.search.flags import Flag, flag_names
from skysift.search.records.metadata import MEASURED, BeamValues, ImageMetadata, SearchMode
lazy from skysift.runs.labels import LabelBook

TOP_ROW_COUNT = 5
#: Longer lists of files are only in run.json.
MAX_LISTED_FILES = 10
#: An image whose sides exceed this is more likely a mosaic than a cutout.
MIN_MOSAIC_SIDE_PIX = 1024


def format_summary(run: Run) -> Iterator[str]:
    """Yield the lines that say what a search read and found."""
    metadata, table = run.metadata, run.table
    images, catalogue = metadata.images, metadata.catalogue
    megapixels = sum(prod(image.shape) for image in images) / 1e6
    inputs = format_count(len(images), "cutout" if metadata.mode is SearchMode.CUTOUTS else "mosaic")
    inputs += f" ({megapixels:,.1f} megapixels)" if megapixels >= 1 else ""
    inputs += f" and {format_count(catalogue.rows, 'catalogue row')}" if catalogue else ""
    inputs += f"; skipped {len(metadata.skipped):,}" if metadata.skipped else ""
    yield f"Read {inputs}. Measure: {metadata.settings['measure']}."
    sides = {"region": "inside", "exclude": "outside"}
    if limits := [
        f"{side} {Path(run.settings[name]).name}" for name, side in sides.items() if name in run.settings
    ]:
        yield f"Searched only {' and '.join(limits)}."
    yield from _format_beam_summary(images)
    yield from _format_input_warnings(images)
    if table["peak"].unit is None and len(units := sorted({image.unit or "none" for image in images})) > 1:
        yield f"The images differ in unit ({', '.join(units)}): peak and rms are in each image's own."
    yield _format_selection(table)
    if catalogue and (selected_rows := np.flatnonzero(table["is_complex"])).size:
        objects = format_count(len(run.row_groups.deduplicate(selected_rows)), "object")
        yield f"The selected rows lie on {objects}. For one row per object, use: skysift export --objects"
    yield f"Cut: {metadata.cut}"
    flags = np.asarray(table["flags"])
    counts = {flag_names(flag)[0]: np.count_nonzero(flags & flag.value) for flag in Flag}
    if any(counts.values()):
        yield "Flagged: " + ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) + "."
    yield from _format_top_candidates(run, np.flatnonzero(run.row_groups.is_first)[:TOP_ROW_COUNT].tolist())
    if unusual_rows := get_unusual_rows(run, TOP_ROW_COUNT):
        yield "Most unusual:"
        yield from _format_top_candidates(run, unusual_rows, show_novelty=True)
    elif len(table):
        yield f"No object is ranked as unusual: {NO_NOVELTY_REASON}."
    yield from _format_label_summary(run)
    quote_arguments = list2cmdline if os.name == "nt" else shlex.join
    command = quote_arguments(["skysift", "review", str(run.path)])
    yield f"Open {run.path / GALLERY_FILE}, or label candidates with: {command}"


def format_warnings(run: Run) -> Iterator[str]:
    """Yield a line for each input that was skipped or had no effect."""
    images, skipped, catalogue = run.metadata.images, run.metadata.skipped, run.metadata.catalogue
    for image in skipped[:MAX_LISTED_FILES]:
        yield f"Skipped {image.file}: {image.reason}"
    if len(skipped) > MAX_LISTED_FILES:
        yield f"Skipped {len(skipped) - MAX_LISTED_FILES:,} more; {run.path / METADATA_FILE} lists them."
    are_large = all(min(image.shape) > MIN_MOSAIC_SIDE_PIX for image in images)
    if run.metadata.mode is SearchMode.CUTOUTS and are_large:
        yield "Only the centre of each image was scored. To search all of a mosaic, use: skysift scan"
    try:
        yield from read_matches(run).format_warnings()
    except SkysiftError as error:
        yield f"The matches are kept, but cannot be read: {error}"
    if run.metadata.area_digest and np.isnan(run.table["complexity"]).all():
        yield "WARNING: nothing was scored in the area that `region` and `exclude` leave."
    if catalogue and not catalogue.rows_on_images:
        yield (
            f"WARNING: no row of {catalogue.file} was scored: all are outside the images. "
            f"Positions came from its columns {catalogue.ra_column} and {catalogue.dec_column}."
        )


def _format_selection(table: Table) -> str:
    """Count the selected rows among the scored ones, since the cut saw no others."""
    scored_count = int(np.count_nonzero(~np.isnan(table["complexity"])))
    line = f"Selected {table['is_complex'].sum():,} of {format_count(scored_count, 'candidate')} as complex."
    if unscored_count := len(table) - scored_count:
        line += f" {format_count(unscored_count, 'more row')} could not be scored."
    return line


def _format_beam_summary(images: list[ImageMetadata]) -> Iterator[str]:
    measured = [
        (image.beam_pix, image) for image in images if image.beam_source == MEASURED and image.beam_pix
    ]
    if len(measured) > MAX_LISTED_FILES:
        rejected_count = sum(image.rejected_beam_pix is not None for _, image in measured)
        counts = {
            "with none stated": len(measured) - rejected_count,
            "whose header's does not fit": rejected_count,
        }
        groups = " and ".join(
            f"{format_count(count, 'image')} {cause}" for cause, count in counts.items() if count
        )
        median = sorted(beam for beam, _ in measured)[len(measured) // 2]
        widths = _format_beam_widths(median)
        yield f"Beam measured for {groups}: typically {widths}. If you know it, give --beam."
        return
    for beam, image in measured:
        rejected = image.rejected_beam_pix
        cause = f"its header's {_format_beam_widths(rejected)} does not fit" if rejected else "it states none"
        yield f"{Path(image.file).name}: beam measured as {_format_beam_widths(beam)}, since {cause}."


def _format_input_warnings(images: list[ImageMetadata]) -> Iterator[str]:
    """Yield each remark on how files were interpreted once, however many files have it."""
    files_by_remark = defaultdict(list)
    for image in images:
        for remark in image.remarks:
            files_by_remark[remark].append(image.file)
        if image.no_flux_reason:
            files_by_remark[f"no fluxes, since {image.no_flux_reason}"].append(image.file)
    for remark, files in list(files_by_remark.items())[:MAX_LISTED_FILES]:
        others = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        yield f"{Path(files[0]).name}{others}: {remark}"


def _format_label_summary(run: Run) -> Iterator[str]:
    """Yield how many labels of the replaced run match the new one."""
    if not (run.path / LABELS_FILE).exists():
        return
    try:
        book = LabelBook(run)
        matched_count, unmatched_count = len(book.entries()), len(book.unmatched())
    except SkysiftError as error:
        yield f"The labels are kept, but cannot be read: {error}"
    else:
        labels = format_count(matched_count + unmatched_count, "label")
        yield f"Kept {labels}, of which {matched_count:,} match a candidate."


def _format_beam_widths(beam_pix: BeamValues) -> str:
    major_pix, minor_pix, _ = beam_pix
    return f"{major_pix:.1f} x {minor_pix:.1f} px"


def _format_top_candidates(run: Run, indices: list[int], *, show_novelty: bool = False) -> Iterator[str]:
    """Yield a line for each row of ``indices``, with its complexity or its novelty."""
    images, table, groups = run.metadata.images, run.table, run.row_groups
    top_rows = [table[index] for index in indices]
    # Surveys often give each field a directory, and every mosaic the same name.
    file_names = {basename(image.file) for image in images}  # noqa: PTH119 (a Path per cutout is slow)
    part_count = 1 if len(file_names) == len(images) else 2
    scored = [row for row in top_rows if isfinite(row["complexity"])]
    name_width = max((len(row["name"]) for row in scored), default=0)
    rank_width = max((len(str(row["rank"])) for row in scored), default=0)
    for row in scored:
        if isfinite(row["ra"]):
            position, size = f"{row['ra']:9.5f} {row['dec']:+9.5f}", f"{row['size_arcsec']:5.0f} arcsec"
        else:
            position, size = f"x {row['x']:.0f}, y {row['y']:.0f}", f"{row['size']:4.0f} px"
        score = f"{row['complexity']:8.1f} {table['complexity'].unit}s"
        score = f"  novelty {row['novelty']:4.1f}" if show_novelty else score
        file = Path(*Path(row["file"]).parts[-part_count:])
        row_count = len(groups.get_members(row.index))
        remarks = [f"{row_count:,} rows"] * (row_count > 1) + [*flag_names(row["flags"])]
        source = f"{file}  {', '.join(remarks)}".rstrip()
        rank, name = str(row["rank"]).rjust(rank_width), row["name"].ljust(name_width)
        yield f"  {rank}  {name} {score}  {size}  {position}  {source}"
