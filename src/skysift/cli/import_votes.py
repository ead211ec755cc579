"""``skysift import``."""

from pathlib import Path

import click

from skysift.cli.messages import format_count
lazy from skysift.review.gallery import update_gallery_labels
lazy from skysift.runs.folder import open_run
lazy from skysift.runs.label_entry import LABELS, parse_label
lazy from skysift.runs.zooniverse.votes import import_votes

_MAX_LISTED_NAMES = 10


def _parse_answers(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    label_by_answer = {}
    for text in texts:
        answer, _, word = text.rpartition("=")
        label = "" if word.strip().lower() == "ignore" else parse_label(word)
        if not answer or label is None:
            raise click.BadParameter(f"{text!r} is not ANSWER=LABEL, with {', '.join(LABELS)} or ignore")
        label_by_answer[answer] = label
    return label_by_answer


@click.command("import")
@click.argument("run_directory", type=click.Path(path_type=Path), metavar="RUN")
@click.argument("classifications", type=click.Path(path_type=Path), metavar="FILE")
@click.option(
    "--answer",
    "answers",
    multiple=True,
    callback=_parse_answers,
    metavar="ANSWER=LABEL",
    help="What an answer means, such as 'Yes=complex' or 'Not sure=ignore'. May be repeated.",
)
@click.option("--task", metavar="KEY", help="The question to read, such as T0, if several could be meant.")
@click.option(
    "--min-votes",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    metavar="N",
    help="Votes needed for a label.",
)
def import_command(
    run_directory: Path, classifications: Path, answers: dict[str, str], task: str | None, min_votes: int
) -> None:
    """Read a Zooniverse classification export as labels.

    Each candidate gets its volunteers' commonest answer, unless you have labelled it yourself.
    """
    run = open_run(run_directory)
    summary = import_votes(run, classifications, answers=answers, task=task, min_votes=min_votes)
    update_gallery_labels(run)
    votes, labelled = (
        format_count(summary.vote_count, "vote"),
        format_count(summary.labelled_count, "candidate"),
    )
    click.echo(f"Read {votes}, and labelled {labelled} in {run.path / 'labels.csv'}.")
    if summary.undecided_count:
        click.echo(f"Undecided, with a tie or too few votes: {summary.undecided_count:,}.")
    if own_count := summary.agreed_count + len(summary.disagreed_names):
        names = summary.disagreed_names
        listed = ", ".join(names[:_MAX_LISTED_NAMES]) + (", ..." if len(names) > _MAX_LISTED_NAMES else "")
        agreement_text = f"disagree with {len(names):,}: {listed}" if names else "agree."
        click.echo(f"Kept {own_count:,} of your own labels. The volunteers {agreement_text}")
    if summary.unmatched_subject_count:
        click.echo(f"Subjects that match no candidate of this run: {summary.unmatched_subject_count:,}.")
