"""``skysift info``: how skysift interprets a file."""

from typing import Any

import click

from skysift.cli.messages import echo_lines
from skysift.cli.options import beam_option, column_options, image_options
from skysift.cli.progress import report_compilation
from skysift.errors import SkysiftError
lazy from skysift.cli.file_info import describe_file
lazy from skysift.io.images.reader import list_images


@click.command("info")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@beam_option
@image_options
@column_options
def info_command(
    files: tuple[str, ...], beam: str | None, hdu: Any, plane: Any, **columns: str | None
) -> None:
    """Show how images and catalogues will be read.

    Check this before a long run. The exit code is 1 if no file can be used.
    """
    described_count = 0
    with report_compilation():
        for path in list_images(files):
            try:
                fields = describe_file(path, beam=beam, hdu=hdu, plane=plane, columns=columns)
            except SkysiftError as error:
                echo_lines([f"Error: {error}"], err=True)
                continue
            if described_count:
                click.echo()
            echo_lines([str(path), *(f"  {label:<10}{text}" for label, text in fields)])
            described_count += 1
    if not described_count:
        raise SystemExit(1)
