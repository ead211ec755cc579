"""Combines the entries of several authors, and the duplicate rows of one author."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from skysift.runs.label_entry import EMPTY_ENTRY, Entry, get_author_key, split_positions


@dataclass(frozen=True)
class Annotation:
    """Every author's entry for one candidate.

    Attributes
    ----------
    entries
        By author. The unnamed author is ``""``.
    conflicts
        A description of each contradiction between two rows of one author, as in concatenated files.
    """

    entries: Mapping[str, Entry]
    conflicts: tuple[str, ...] = ()

    @cached_property
    def consensus(self) -> Entry:
        """The commonest label, or none after a tie, with all authors' tags and notes."""
        entries = list(self.entries.values())
        if len(entries) == 1:
            return entries[0]
        notes = [
            f"{format_author(author)}: {item.note}" for author, item in self.entries.items() if item.note
        ]
        voters = self._get_voters()
        label = _get_consensus_label([entry.label for entry in voters])
        return Entry(
            label,
            _merge_tags(entries),
            "\n".join(notes),
            _get_first_nonempty(entry.source for entry in voters if entry.is_imported),
            _get_first_nonempty(entry.votes for entry in entries),
        )

    @property
    def is_disputed(self) -> bool:
        """Whether two authors gave different labels."""
        return len({entry.label for entry in self._get_voters()}) > 1

    @property
    def needs_resolution(self) -> bool:
        """Whether authors disagree, or duplicate rows of one author conflict."""
        return self.is_disputed or bool(self.conflicts)

    def get_entry(self, author: str) -> Entry:
        """Return the entry of ``author``, which is empty if there is none."""
        key = get_author_key(author)
        return next(
            (entry for name, entry in self.entries.items() if get_author_key(name) == key), EMPTY_ENTRY
        )

    def format_labels(self) -> str:
        """Return each author's label, such as ``"alice: complex; bob: simple"``."""
        return "; ".join(
            f"{entry.source if entry.is_imported else format_author(author)}: {entry.label}"
            for author, entry in self.entries.items()
            if entry.label
        )

    def _get_voters(self) -> list[Entry]:
        """Return the entries whose labels count. Imported labels count only if there are no others."""
        labelled = [entry for entry in self.entries.values() if entry.label]
        return [entry for entry in labelled if not entry.is_imported] or labelled


EMPTY_ANNOTATION = Annotation({})


def format_author(author: str) -> str:
    """Return the name under which ``author`` is displayed."""
    return author or "unnamed"


def merge_duplicates(entries: Sequence[Entry]) -> Entry:
    """Merge one author's ``entries``, given newest first: the first label, and every tag and note."""
    if len(entries) == 1:
        return entries[0]
    labelled = next((entry for entry in entries if entry.label), EMPTY_ENTRY)
    votes = labelled.votes or _get_first_nonempty(entry.votes for entry in entries)
    note = "\n".join(_get_distinct_notes(entries))
    joined, detached = (
        "; ".join(split_positions(";".join(getattr(entry, name) for entry in entries)))
        for name in ("joined", "detached")
    )
    return Entry(labelled.label, _merge_tags(entries), note, labelled.source, votes, joined, detached)


def merge_annotations(annotations: Sequence[Annotation]) -> Annotation:
    """Merge the ``annotations`` of joined candidates, given best first, author by author."""
    authors = {get_author_key(author): author for item in annotations for author in item.entries}
    entries = {author: [item.get_entry(author) for item in annotations] for author in authors.values()}
    return Annotation(
        {author: merge_duplicates(items) for author, items in entries.items()},
        tuple(text for item in annotations for text in item.conflicts),
    )


def describe_conflicts(author: str, entries: Sequence[Entry]) -> list[str]:
    """Describe what `merge_duplicates` has to decide for one author's ``entries``."""
    conflicts, name = [], format_author(author)
    labels = list(dict.fromkeys(entry.label for entry in entries if entry.label))
    if len(labels) > 1:
        conflicts.append(f"{name} has the labels {' and '.join(labels)}; {labels[0]} is used")
    if (note_count := len(_get_distinct_notes(entries))) > 1:
        conflicts.append(f"{name} has {note_count} different notes; they are joined")
    return conflicts


def get_plurality(counts: Counter[str]) -> str:
    """Return the key with the highest count, or ``""`` after a tie."""
    (key, count), (_, second_count), *_ = [*counts.most_common(2), ("", 0), ("", 0)]
    return key if count > second_count else ""


def _get_consensus_label(labels: list[str]) -> str:
    """Count interesting as complex, and return interesting if at least half of those votes are."""
    counts = Counter("complex" if label == "interesting" else label for label in labels)
    label = get_plurality(counts)
    return "interesting" if label == "complex" and 2 * labels.count("interesting") >= counts[label] else label


def _get_distinct_notes(entries: Sequence[Entry]) -> list[str]:
    """Omit each note that a newer one extends, as it does the note in an outdated copy of the file."""
    notes: list[str] = []
    for note in dict.fromkeys(entry.note for entry in entries if entry.note):
        if not (notes and notes[0].startswith(note)):
            notes.append(note)
    return notes


def _merge_tags(entries: Iterable[Entry]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tag for entry in entries for tag in entry.tags))


def _get_first_nonempty(texts: Iterable[str]) -> str:
    return next(filter(None, texts), "")
