"""``--overlay IMAGE...``, which ``review`` and ``export`` share."""

from collections.abc import Sequence

import click
lazy from astropy.table import Table

from skysift.cli.messages import echo_lines, format_count
lazy from skysift.visualization.overlays import OverlaySet

#: A Click option takes a fixed number of values, so images after the first arrive as extra arguments.
OVERLAY_CONTEXT_SETTINGS = {"allow_extra_args": True}

overlay_option = click.option(
    "--overlay",
    multiple=True,
    metavar="IMAGE...",
    help="Optical, infrared or other images with a WCS, or directories of them, to draw radio contours on.",
)


def get_overlay_paths(option_values: Sequence[str]) -> list[str]:
    """Return every path after ``--overlay``. Without that option, an extra argument is a usage error."""
    extra_arguments = click.get_current_context().args
    if extra_arguments and not option_values:
        raise click.UsageError(f"Got unexpected extra arguments ({' '.join(extra_arguments)})")
    return [*option_values, *extra_arguments]


def open_overlays(paths: Sequence[str], table: Table) -> OverlaySet | None:
    """Open the overlays, if there are any, and report how many rows of ``table`` they cover."""
    if not paths:
        return None
    overlays = OverlaySet(paths)
    count = overlays.check_coverage(table)
    echo_lines([f"Overlays cover {count:,} of {format_count(len(table), 'candidate')}."], err=True)
    return overlays
