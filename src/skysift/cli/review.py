"""``skysift review``: label a run's candidates in a browser."""

from pathlib import Path
lazy import tempfile

import click

from skysift.cli.messages import echo_lines
from skysift.cli.overlay_option import (
    OVERLAY_CONTEXT_SETTINGS,
    get_overlay_paths,
    open_overlays,
    overlay_option,
)
lazy from skysift.review.browser import has_desktop, open_url_via_redirect
lazy from skysift.review.server import serve_run
lazy from skysift.runs.folder import open_run
lazy from skysift.runs.labels import LabelBook


@click.command(
    "review", short_help="Label a run's candidates in a browser.", context_settings=OVERLAY_CONTEXT_SETTINGS
)
@click.argument("run_directory", metavar="RUN", type=click.Path(path_type=Path))
@click.option(
    "--author",
    metavar="NAME",
    help="Save your labels under this name, apart from your colleagues'.  "
    "[default: no name if you own RUN, and otherwise your login name]",
)
@overlay_option
@click.option(
    "--port", type=click.IntRange(0, 65535), help="Port on 127.0.0.1.  [default: 8642, or a free one]"
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def review_command(
    run_directory: Path, author: str | None, overlay: tuple[str, ...], port: int | None, no_browser: bool
) -> None:
    """Look through the candidates in RUN, label them, and find more like the ones you want.

    Each label is written to RUN/labels.csv as you give it. Only this machine can reach the page, and
    only with the token in the printed address. From elsewhere, use an SSH tunnel.
    """
    overlay_paths = get_overlay_paths(overlay)
    run = open_run(run_directory)
    overlays = open_overlays(overlay_paths, run.table)
    book = LabelBook(run, author=author)
    echo_lines(book.format_conflict_report(), err=True)
    with tempfile.TemporaryDirectory(prefix="skysift-") as private_directory:

        def announce_url(url: str) -> None:
            attribution = f", with the author {book.author}" if book.author else ""
            click.echo(f"Reviewing {len(run.table):,} candidates at {url}")
            click.echo(f"Labels are saved in {book.path} as you go{attribution}. Press Ctrl-C to stop.")
            if has_desktop() and not no_browser:
                open_url_via_redirect(url, Path(private_directory))

        serve_run(run, author=book.author, overlays=overlays, port=port, on_ready=announce_url)
    raise KeyboardInterrupt  # Only Ctrl-C ends the server, and waitress suppresses it.
