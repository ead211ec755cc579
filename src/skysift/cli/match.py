"""``skysift match``."""

from pathlib import Path
from typing import Any

import click

from skysift.cli import options
from skysift.cli.messages import echo_lines, format_count
lazy from skysift.review.gallery import update_gallery_matches
lazy from skysift.runs.crossmatch.api import match_catalogue
lazy from skysift.runs.crossmatch.storage import get_match_path
lazy from skysift.runs.folder import open_run


@click.command("match")
@click.argument("run_directory", type=click.Path(path_type=Path), metavar="RUN")
@click.argument("catalog", metavar="CATALOG")
@click.option("--name", metavar="NAME", help="What to call these matches. [default: from the file's name]")
@options.column_options
def match_command(run_directory: Path, catalog: str, **keywords: Any) -> None:
    """Cross-match a run's objects with a catalogue.

    Each object gets the rows inside its outline or between its lobes, best first. With an infrared or optical
    catalogue the best is the likely host. Matches are stored in the run, and appear in `review` and `export`.
    """
    run = open_run(run_directory)
    table, name, catalogue, warnings = match_catalogue(run, catalog, **keywords)
    update_gallery_matches(run)
    best = table[table["match_rank"] == 1]
    selected_count = run.table["is_complex"][best["candidate_rank"] - 1].sum()
    candidates, rows = format_count(len(run.table), "candidate"), format_count(len(catalogue.ra), "row")
    lines = [
        f"Read {rows}, at {catalogue.ra_column} and {catalogue.dec_column} ({catalogue.frame}).",
        f"Matched {len(best):,} of {candidates}, and {selected_count:,} of the "
        f"{run.metadata.selected_count:,} selected.",
        f"Wrote {format_count(len(table), 'pair')} to {get_match_path(run, name)}.",
    ]
    echo_lines(lines)
    echo_lines(warnings, err=True)
