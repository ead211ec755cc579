"""``skysift score``."""

from pathlib import Path
from typing import Any

import click

from skysift.cli import options
lazy from skysift.cli.search.runner import run_search_command
lazy from skysift.search.records.metadata import SearchMode


@click.command("score")
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...")
@options.output_options
@click.option("--catalog", "--catalogue", "catalog", metavar="FILE", help="Score each row of this catalogue.")
@options.column_options
@options.area_options
@options.measure_options
@options.image_options
@options.noise_map_option
@options.execution_options
def score_command(images: tuple[str, ...], output: Path, **keywords: Any) -> None:
    """Score cutouts, or a catalogue's rows on mosaics.

    Each IMAGE is a FITS, PNG or JPEG file, or a directory of them. Without --catalog each is a cutout, and
    the object at its centre is scored. A row that cannot be scored is kept, flagged and ranked last.
    """
    if keywords["catalog"] is None and any(keywords[f"{name}_column"] for name in ("ra", "dec", "name")):
        raise click.UsageError("the column options need --catalog")
    if keywords["catalog"] is None and keywords["catalog_frame"]:
        raise click.UsageError("--catalog-frame needs --catalog")
    mode = SearchMode.CUTOUTS if keywords["catalog"] is None else SearchMode.CATALOGUE
    run_search_command(output, mode, images, **keywords)
