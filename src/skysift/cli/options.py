"""Options that several commands share. Importing this loads nothing but Click."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from skysift.measures import DEFAULT_MEASURE, MEASURES
lazy from skysift.coordinates.beam import parse_beam
lazy from skysift.measures.selection.cuts import parse_cut


def combine_options[Command: Callable[..., Any]](
    *options: Callable[[Command], Command],
) -> Callable[[Command], Command]:
    """Join option decorators into one, which lists them in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _make_validator(parse: Callable[[str], object]) -> Callable[..., str | None]:
    """Return a callback that passes the text on if ``parse`` accepts it. A lambda keeps its import lazy."""

    def validate_text(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
        try:
            if text is not None:
                parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
        return text

    return validate_text


def _parse_index_or_name(ctx: click.Context, param: click.Parameter, text: str | None) -> int | str | None:
    return int(text) if text is not None and text.isdecimal() else text


overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace an earlier run. Its labels are kept."
)
output_options = combine_options(
    click.option(
        "-o",
        "--output",
        required=True,
        type=click.Path(path_type=Path),
        metavar="RUN",
        help="The run directory to write.",
    ),
    overwrite_option,
)
beam_option = click.option(
    "--beam",
    callback=_make_validator(lambda text: parse_beam(text)),
    metavar="BEAM",
    help="5.4 or 6.4,5.4,0 in arcseconds and degrees, or 3px. [default: the header's, else measured]",
)
measure_option = click.option(
    "--measure",
    type=click.Choice(list(MEASURES), case_sensitive=False),
    help=f"How to score. [default: {DEFAULT_MEASURE}]",
)
measure_options = combine_options(
    measure_option,
    beam_option,
    click.option(
        "--cut",
        callback=_make_validator(lambda text: parse_cut(text)),
        metavar="CUT",
        help="top:10%, mixture, two-stage, threshold:3bits or likelihood:0.2. [default: the measure's own]",
    ),
    click.option(
        "--window", type=int, metavar="PIXELS", help="The median filter's side. Implies --measure gzip."
    ),
    click.option(
        "--percentile", type=float, metavar="P", help="Zero the pixels below it. Implies --measure gzip."
    ),
    click.option(
        "--calibration",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Use the best measure, settings and cut that `skysift study` found.",
    ),
)
image_options = combine_options(
    click.option(
        "--hdu", callback=_parse_index_or_name, metavar="N|NAME", help="The HDU that holds the image, from 0."
    ),
    click.option("--plane", callback=_parse_index_or_name, metavar="N", help="The plane of a cube, from 0."),
)
noise_map_option = click.option(
    "--noise-map",
    multiple=True,
    metavar="FILE",
    help="Your own noise map: one for each image, or a pattern: '{stem}.rms.fits', '{folder}/rms.fits'.",
)
area_options = combine_options(
    click.option(
        "--region", metavar="FILE", help="Search only inside these DS9 or CRTF regions, or this MOC."
    ),
    click.option("--exclude", metavar="FILE", help="Search only outside these regions, or this MOC."),
)
column_options = combine_options(
    click.option(
        "--ra-column", metavar="NAME", help="The catalogue's right ascension, if it is not recognised."
    ),
    click.option("--dec-column", metavar="NAME", help="The catalogue's declination, likewise."),
    click.option("--name-column", metavar="NAME", help="The catalogue's names, likewise."),
    click.option(
        "--catalog-frame",
        "--catalogue-frame",
        "catalog_frame",
        metavar="FRAME",
        help="The catalogue's frame, if it states none or a wrong one: icrs, galactic, B1950, 'fk5 J1975'.",
    ),
)
workers_option = click.option(
    "--workers",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="Cores to use. [default: all]",
)
execution_options = combine_options(
    workers_option,
    click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
    click.option(
        "--tile-size",
        type=click.IntRange(min=64),
        metavar="PIXELS",
        help="The largest side of a tile. Changes the memory used, never the result.",
    ),
)
