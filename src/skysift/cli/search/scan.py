"""``skysift scan``."""

from pathlib import Path
from typing import Any

import click

from skysift.cli import options
lazy from skysift.cli.search.runner import run_search_command
lazy from skysift.search.records.metadata import SearchMode


@click.command("scan")
@click.argument("mosaics", nargs=-1, required=True, metavar="MOSAIC...")
@options.output_options
@options.area_options
@options.measure_options
@options.image_options
@options.noise_map_option
@options.execution_options
def scan_command(mosaics: tuple[str, ...], output: Path, **keywords: Any) -> None:
    """Find complex objects in mosaics, with no catalogue.

    Each MOSAIC is an image or a directory of them. An object that overlapping mosaics share is listed once.
    If the command is interrupted, give it again to continue.
    """
    run_search_command(output, SearchMode.SCAN, mosaics, **keywords)
