"""``skysift demo``."""

from collections.abc import Iterator
from pathlib import Path

import click
lazy import numpy as np
lazy from astropy.table import Table

from skysift.cli import options
from skysift.errors import SkysiftError
lazy from skysift.cli.search.runner import run_search_command
lazy from skysift.io.atomic import write_atomically
lazy from skysift.runs.exports.tables import write_csv
lazy from skysift.runs.folder import Run
lazy from skysift.runs.population.orders import get_unusual_rows
lazy from skysift.runs.writer import lock_output_directory
lazy from skysift.search.records.metadata import SearchMode
lazy from skysift.simulate.recovery import match_injected_sources
lazy from skysift.simulate.sky import OBJECT, simulate_sky

_SKY_FILE, _TRUTH_FILE = "sky.fits", "truth.csv"
_BEAM_PIX = 3.5
#: A few unusual objects among many ordinary ones.
_UNUSUAL_KINDS = ("ring", "ring", "ring", "bent", "bent")
_KINDS = ("double", "double", "jet") * 15 + _UNUSUAL_KINDS


@click.command("demo")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default="skysift-demo",
    show_default=True,
    metavar="RUN",
    help="The run directory to write.",
)
@options.measure_option
@options.overwrite_option
def demo_command(output: Path, measure: str | None, overwrite: bool) -> None:
    """Simulate a small survey, scan it, and say what to open.

    The run directory also keeps the image, as sky.fits, and the sources injected into it, as truth.csv.
    """
    sky_path, truth_path = output / _SKY_FILE, output / _TRUTH_FILE
    with lock_output_directory(output, overwrite=overwrite):
        _check_demo_files(output)
        sky = simulate_sky(
            (1400, 1400),
            seed=2019,
            beam_pix=_BEAM_PIX,
            pixel_arcsec=1.5,
            noise_contrast=2,
            n_points=400,
            n_complex=len(_KINDS),
            kinds=_KINDS,
        )
        with write_atomically(sky_path) as temporary:
            sky.hdu().writeto(temporary)
        with write_atomically(truth_path) as temporary:
            write_csv(sky.truth, temporary)
    click.echo(f"Simulated a sky with {len(sky.truth)} sources: {sky_path}, listed in {truth_path}.")
    run = run_search_command(output, SearchMode.SCAN, [sky_path], overwrite=overwrite, measure=measure)
    click.echo(" ".join(_format_recovery_summary(sky.truth, run.table)))
    click.echo(_format_novelty_summary(sky.truth, run))


def _check_demo_files(directory: Path) -> None:
    """Refuse to replace a user's own files of these common names, even with --overwrite."""
    existing = [directory / name for name in (_SKY_FILE, _TRUTH_FILE) if (directory / name).exists()]
    if existing and existing[0].name == _SKY_FILE:
        with existing[0].open("rb") as file:
            if OBJECT.encode() in file.read(2880):
                return
    if existing:
        raise SkysiftError(
            f"{existing[0]}: is not the demo's, and would be replaced; choose another directory"
        )


def _format_recovery_summary(truth: Table, candidates: Table) -> Iterator[str]:
    injected, selected = truth[truth["kind"] != "point"], candidates[candidates["is_complex"]]
    _, rows = match_injected_sources(injected, selected, _BEAM_PIX)
    hit_count, point_count = (rows >= 0).sum(), len(truth) - len(injected)
    yield f"Found {hit_count} of {len(injected)} planted complex objects, among {point_count} point sources."
    if (rows < 0).any():
        yield f"Missed: {', '.join(injected['name'][rows < 0])}."
    yield f"Other selected candidates: {len(selected) - len(set(rows[rows >= 0]))}."


def _format_novelty_summary(truth: Table, run: Run) -> str:
    unusual = truth[np.isin(truth["kind"], _UNUSUAL_KINDS)]
    novel_count, complex_count = (
        np.count_nonzero(match_injected_sources(unusual, top_rows, _BEAM_PIX)[1] >= 0)
        for top_rows in (run.table[get_unusual_rows(run, len(unusual))], run.table[: len(unusual)])
    )
    return (
        f"Of the {len(unusual)} rings and bent tails among them, {novel_count} are in the top {len(unusual)} "
        f"by novelty, and {complex_count} by complexity."
    )
