"""Convert the votes of Zooniverse volunteers into labels."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from skysift.errors import SkysiftError
from skysift.runs.folder import Run
from skysift.runs.label_consensus import get_plurality
from skysift.runs.label_entry import LABELS, parse_label
from skysift.runs.label_matching import match_candidates
from skysift.runs.labels import Entry, LabelBook
from skysift.runs.zooniverse.classifications import Answer, normalise_answer, read_answers
from skysift.runs.zooniverse.subjects import parse_subject_keys

SOURCE = "zooniverse"


@dataclass(frozen=True)
class ImportSummary:
    """The result of an import. The last four fields are about candidates."""

    vote_count: int
    unmatched_subject_count: int
    labelled_count: int
    undecided_count: int
    agreed_count: int
    disagreed_names: list[str]


def import_votes(
    run: Run,
    path: Path,
    *,
    answers: Mapping[str, str] | None = None,
    task: str | None = None,
    min_votes: int = 1,
) -> ImportSummary:
    """Label each candidate with its volunteers' commonest answer. The user's own labels are never replaced.

    Parameters
    ----------
    run
        The run to label. It may be a later scan than the one that was exported.
    path
        The classification export.
    answers
        The label that each answer means, or ``""`` to leave it out. An answer that is a label means itself.
    task
        The key, such as ``"T0"``, or the wording of the question to read. Needed only if several fit.
    min_votes
        A candidate with fewer votes gets no label.
    """
    label_by_answer = {normalise_answer(answer): label for answer, label in (answers or {}).items()}
    responses = _select_task_answers(path, list(read_answers(path)), label_by_answer, task)
    subjects = list(dict.fromkeys(answer.subject for answer in responses))
    index, _ = match_candidates([parse_subject_keys(json.loads(subject)) for subject in subjects], run.table)
    names = {subject: str(run.table["name"][i]) for subject, i in zip(subjects, index, strict=True) if i >= 0}
    if not names:
        raise SkysiftError(f"{path}: none of its {len(subjects)} subjects is a candidate of {run.path}")

    tallies, voter_counts = _count_votes(responses, names, label_by_answer)
    plurality_labels = {
        name: get_plurality(tally) if voter_counts[name] >= min_votes else ""
        for name, tally in tallies.items()
    }
    changes = {
        name: {"label": label, "source": SOURCE if label else "", "votes": _format_vote_counts(tallies[name])}
        for name, label in plurality_labels.items()
    }
    book = LabelBook(run)
    book.update_many(changes, keep_label=_is_user_label)
    entries = book.entries()
    user_labelled = [
        name for name, label in plurality_labels.items() if label and not entries[name].is_imported
    ]
    disagreed_names = [name for name in user_labelled if not entries[name].has_label(plurality_labels[name])]
    decided_count = sum(map(bool, plurality_labels.values()))
    return ImportSummary(
        vote_count=voter_counts.total(),
        unmatched_subject_count=len(subjects) - len(names),
        labelled_count=decided_count - len(user_labelled),
        undecided_count=len(plurality_labels) - decided_count,
        agreed_count=len(user_labelled) - len(disagreed_names),
        disagreed_names=disagreed_names,
    )


def _count_votes(
    responses: list[Answer], names: Mapping[str, str], label_by_answer: Mapping[str, str]
) -> tuple[dict[str, Counter[str]], Counter[str]]:
    """Return each candidate's votes by label, and its number of voters."""
    # A volunteer who was shown a subject twice counts once, with the later answer.
    latest = {
        (names[a.subject], a.volunteer): a
        for a in sorted(responses, key=lambda a: a.order)
        if a.subject in names
    }
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    voter_counts: Counter[str] = Counter()
    for (name, _), answer in latest.items():
        labels = {
            label for choice in answer.choices if (label := _map_answer_to_label(choice, label_by_answer))
        }
        tallies[name].update(sorted(labels))
        voter_counts[name] += bool(labels)
    return tallies, voter_counts


def _is_user_label(entry: Entry) -> bool:
    return bool(entry.label) and not entry.is_imported


def _format_vote_counts(tally: Counter[str]) -> str:
    return ", ".join(
        f"{label} {count}" for label, count in sorted(tally.items(), key=lambda p: (-p[1], p[0]))
    )


def _map_answer_to_label(choice: str, label_by_answer: Mapping[str, str]) -> str | None:
    return label_by_answer.get(choice, parse_label(choice))


def _select_task_answers(
    path: Path, responses: list[Answer], label_by_answer: Mapping[str, str], task: str | None
) -> list[Answer]:
    """Return the answers to the one question that is about labels, every one of which must have a meaning."""
    questions = {(answer.task, answer.question) for answer in responses}
    if task is not None:
        matching = {
            question for question in questions if normalise_answer(task) in map(normalise_answer, question)
        }
    else:
        labelled = {
            (a.task, a.question)
            for a in responses
            if any(_map_answer_to_label(c, label_by_answer) for c in a.choices)
        }
        matching = labelled or questions
    if not matching or (task is None and len(matching) > 1):
        question_list = "; ".join(f"{key} {question!r}" for key, question in sorted(matching or questions))
        raise SkysiftError(
            f"{path}: choose a question with `task`: {question_list}"
            if responses
            else f"{path}: has no answers"
        )
    task_answers = [answer for answer in responses if (answer.task, answer.question) in matching]
    choices = {choice for answer in task_answers for choice in answer.choices}
    if unknown := sorted(text for text in choices if _map_answer_to_label(text, label_by_answer) is None):
        raise SkysiftError(
            f"{path}: say what each of the answers {', '.join(map(repr, unknown[:10]))} means, "
            f"with `answers`, as ANSWER=LABEL; a label is {', '.join(LABELS)} or ignore"
        )
    return task_answers
