"""Each author's labels, tags and notes for a run's candidates, stored in labels.csv.

The file is the only store. A save reloads it under a lock and replaces it atomically, so a killed process
leaves the old file or the new one, and several processes can share it.
"""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

from filelock import Timeout

from skysift.errors import SkysiftError
from skysift.io.atomic import write_atomically
from skysift.io.locking import hold_lock
from skysift.runs import label_csv
from skysift.runs.label_consensus import Annotation, describe_conflicts, merge_duplicates
from skysift.runs.label_csv import LabelFile, LabelRow, MatchKeys, read_label_file
from skysift.runs.label_entry import (
    EMPTY_ENTRY,
    Entry,
    EntryChanges,
    apply_changes,
    get_author_key,
    get_default_author,
    normalise_author,
)
from skysift.runs.label_matching import MATCH_KEY_FORMATS, format_match_keys, match_candidates
lazy from skysift.runs.folder import LABELS_FILE, Run

__all__ = ["Annotation", "Entry", "LabelBook", "StaleEditError"]

_LOCK_TIMEOUT_SECONDS = 20
_MAX_REPORTED_CONFLICTS = 10

#: What a row is about: a candidate's name, or the match keys of an object that is not in this run.
type Subject = str | MatchKeys


class StaleEditError(SkysiftError):
    """The field to be changed no longer has the expected value. ``current`` is the author's entry."""

    def __init__(self, message: str, current: Entry) -> None:
        super().__init__(message)
        self.current = current


class LabelBook:
    """The labels of one run. Safe to share between threads, and to open in several processes at once.

    Every method raises `SkysiftError` if labels.csv cannot be parsed, and leaves the file unchanged.

    Parameters
    ----------
    run
        The run.
    author
        The author whose entries `update` changes. By default the unnamed author, ``""``, if the user
        owns the run's directory, and otherwise the login name.
    """

    def __init__(self, run: Run, *, author: str | None = None) -> None:
        self.path = run.path / LABELS_FILE
        self.author = get_default_author(run.path) if author is None else normalise_author(author)
        self._backup_path = run.path / ".labels.last.csv"
        self._table = run.table
        self._mutex = threading.Lock()
        # The bytes from which the attributes below were parsed. Unlike a timestamp, they reveal any change.
        self._content: bytes | None = None
        self._file = LabelFile()
        # By subject and author key. Several rows in one list are duplicates, newest first.
        self._rows: dict[Subject, dict[str, list[LabelRow]]] = {}
        self._annotations: dict[str, Annotation] = {}
        # The candidates that a better row of the same author has taken from another row.
        self._contested: set[Subject] = set()
        # The candidate's name, or None, and the cost of each match made so far.
        self._matches: dict[MatchKeys, tuple[str | None, float]] = {}

    def entries(self) -> dict[str, Entry]:
        """Return the consensus of each candidate that has an entry, by the candidate's name in this run."""
        return {name: annotation.consensus for name, annotation in self.get_annotations().items()}

    def get_annotations(self) -> dict[str, Annotation]:
        """Return every author's entry for each candidate that has one, by the candidate's name."""
        with self._lock_for_reading():
            return dict(self._annotations)

    def get_disputed(self) -> dict[str, Annotation]:
        """Return the annotations in which authors disagree, or duplicate rows of one author conflict."""
        return {name: item for name, item in self.get_annotations().items() if item.needs_resolution}

    def format_conflict_report(self) -> list[str]:
        """Return lines that report conflicts between duplicate rows, or no lines if there are none."""
        lines = [
            f"  {name}: {text}" for name, item in self.get_annotations().items() for text in item.conflicts
        ]
        if not lines:
            return []
        title = (
            f"{self.path}: conflicts between rows of one author: {len(lines):,}. Label again to resolve them."
        )
        return [
            title,
            *lines[:_MAX_REPORTED_CONFLICTS],
            *(["  ..."] if lines[_MAX_REPORTED_CONFLICTS:] else []),
        ]

    def unmatched(self) -> list[tuple[str, Entry]]:
        """Return the names and entries in the file that belong to none of this run's candidates."""
        with self._lock_for_reading():
            return [
                (rows[0].name, entry)
                for subject, rows_by_author in self._rows.items()
                if not isinstance(subject, str)
                for rows in rows_by_author.values()
                if (entry := _merge_rows(rows)) != EMPTY_ENTRY
            ]

    def get_revision(self) -> str:
        """Return a hash that changes whenever the file does."""
        with self._lock_for_reading():
            return hashlib.sha256(self._content or b"").hexdigest()[:16]

    def update(self, name: str, **fields: str | Iterable[str]) -> Entry:
        """Change the given fields of the author's `Entry` for a candidate, and return it once it is on disk.

        ``tags`` is a list, or text with commas. An empty value clears a field.
        """
        return self.update_many({name: fields})[name]

    def update_many(
        self, changes: Mapping[str, EntryChanges], *, keep_label: Callable[[Entry], bool] | None = None
    ) -> dict[str, Entry]:
        """Make several updates, all or none, and return the author's new entries.

        A candidate whose present entry satisfies ``keep_label`` keeps its label.
        """
        if unknown := [name for name in changes if name not in self._indices]:
            raise SkysiftError(f"{self.path.parent}: has no candidate called {unknown[0]!r}")
        entries = {}
        with self._lock_for_writing():
            for name, fields in changes.items():
                old = _merge_rows(self._get_rows(name, self.author))
                new = apply_changes(old, fields)
                is_kept = keep_label is not None and keep_label(old)
                entries[name] = replace(new, label=old.label, source=old.source) if is_kept else new
                self._set_entry(
                    name, self.author, entries[name], sets_label="label" in fields and not is_kept
                )
        return entries

    def compare_and_update(
        self, match_keys: Mapping[str, str], author: str, *, expected: EntryChanges, changes: EntryChanges
    ) -> None:
        """Apply ``changes`` to an entry of ``author``, or raise `StaleEditError` unless it has ``expected``.

        The object is identified by ``match_keys``, which may come from an earlier search. If they match
        no candidate, the row is saved as an unmatched one.
        """
        author = normalise_author(author)
        keys = LabelRow(dict(match_keys)).match_keys
        with self._lock_for_writing():
            name = self._match_object(keys)
            subject = keys if name is None else name
            old = _merge_rows(self._get_rows(subject, author))
            new = apply_changes(old, changes)
            # A retry of a save whose response was lost finds its own result, and succeeds.
            if all(
                any(getattr(old, field) != getattr(entry, field) for field in changes)
                for entry in (new, apply_changes(old, expected, check_length=False))
            ):
                raise StaleEditError(f"{self.path}: the entry for {keys[0]} has been changed elsewhere", old)
            self._set_entry(subject, author, new, sets_label="label" in changes)

    def match_object(self, match_keys: Mapping[str, str]) -> str | None:
        """Return the name of the candidate that ``match_keys`` identify, or None."""
        with self._mutex:
            return self._match_object(LabelRow(dict(match_keys)).match_keys)

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self._table["name"].tolist())}

    @contextmanager
    def _lock_for_reading(self) -> Iterator[None]:
        with self._mutex:
            self._reload()
            yield

    @contextmanager
    def _lock_for_writing(self) -> Iterator[None]:
        """Lock and reload the file, and write the block's changes if it succeeds."""
        lock_path = self.path.with_name(".labels.lock")
        try:
            with self._mutex, hold_lock(lock_path, timeout_seconds=_LOCK_TIMEOUT_SECONDS):
                with suppress(OSError):  # All users of a shared directory need the lock, whatever the umask.
                    lock_path.chmod(0o666)
                self._reload()
                # If the block or the write fails, the next call discards the changes by reloading.
                previous, self._content = self._content or b"", None
                is_canonical = not previous.strip() or previous == self._file.to_bytes()
                yield
                self._back_up_external_edit(previous, is_canonical)
                self._write_file()
        except Timeout:
            raise SkysiftError(
                f"{self.path}: its lock was not released within {_LOCK_TIMEOUT_SECONDS} s"
            ) from None

    def _read_bytes(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""

    def _reload(self) -> None:
        # The parser opens the file again, so the loop ends only once the bytes are seen to be unchanged.
        while (content := self._read_bytes()) != self._content:
            self._content = None
            self._file = read_label_file(self.path, content) if content.strip() else LabelFile()
            self._group_rows()
            self._content = content

    def _group_rows(self) -> None:
        """Assign the file's rows to subjects. Each author's best match takes a candidate."""
        self._match_objects(row.match_keys for row in self._file.rows)
        self._rows, self._contested = defaultdict(dict), set()
        matches = {row: self._matches[row.match_keys] for row in self._file.rows}
        for row, (name, _) in sorted(matches.items(), key=lambda item: item[1][1]):
            subject: Subject = row.match_keys if name is None else name
            # A row under another name was saved for another object, which a new search has absorbed.
            if row.name and any(
                other.name not in ("", row.name) for other in self._get_rows(subject, row.author)
            ):
                self._contested.add(subject)
                subject = row.match_keys
            self._rows[subject].setdefault(get_author_key(row.author), []).append(row)
        self._annotations = {}
        for subject, rows_by_author in self._rows.items():
            for rows in rows_by_author.values():
                if len(rows) > 1:
                    rows.sort(key=lambda row: row.save_time, reverse=True)
            self._update_annotation(subject)

    def _match_objects(self, objects: Iterable[MatchKeys]) -> None:
        new_objects = [keys for keys in dict.fromkeys(objects) if keys not in self._matches]
        key_rows = [dict(zip(MATCH_KEY_FORMATS, keys, strict=True)) for keys in new_objects]
        for keys, index, cost in zip(new_objects, *match_candidates(key_rows, self._table), strict=True):
            self._matches[keys] = (str(self._table["name"][index]) if index >= 0 else None, cost)

    def _match_object(self, keys: MatchKeys) -> str | None:
        # The keys of this run's own candidate need no search of the table.
        if keys[0] in self._indices and keys == tuple(self._format_match_keys(keys[0]).values()):
            return keys[0]
        self._match_objects([keys])
        return self._matches[keys][0]

    def _format_match_keys(self, subject: Subject) -> dict[str, str]:
        if isinstance(subject, str):
            return format_match_keys(self._table[self._indices[subject]])
        return dict(zip(MATCH_KEY_FORMATS, subject, strict=True))

    def _get_rows(self, subject: Subject, author: str) -> list[LabelRow]:
        return self._rows.get(subject, {}).get(get_author_key(author), [])

    def _set_entry(self, subject: Subject, author: str, entry: Entry, *, sets_label: bool) -> None:
        """Store ``entry`` in the author's first row for ``subject``, and drop the rows that become empty."""
        rows = self._rows[subject].setdefault(get_author_key(author), [])
        if not rows:
            rows.append(LabelRow())
            self._file.rows[rows[0]] = None
        match_keys = self._format_match_keys(subject)
        # `entry` includes the duplicates' tags and notes. Their conflicting labels stay until a label is set.
        for row in rows[1:]:
            label = "" if sets_label or row.entry.label == entry.label else row.entry.label
            row.set_entry(Entry(label), author, match_keys, is_newest=False)
        rows[0].set_entry(entry, author, match_keys)
        # An empty row may hold user-defined cells, or stop a worse match from taking the candidate.
        for row in rows[subject in self._contested :]:
            if row.entry == EMPTY_ENTRY and not self._file.has_extra_cells(row):
                rows.remove(row)
                del self._file.rows[row]
        self._update_annotation(subject)

    def _update_annotation(self, subject: Subject) -> None:
        if not isinstance(subject, str):
            return
        entries, conflicts = {}, list[str]()
        for _, rows in sorted(self._rows[subject].items()):
            if (entry := _merge_rows(rows)) != EMPTY_ENTRY:
                entries[rows[0].author] = entry
                conflicts += (
                    describe_conflicts(rows[0].author, [row.entry for row in rows]) if rows[1:] else []
                )
        if entries:
            self._annotations[subject] = Annotation(entries, tuple(conflicts))
        else:
            self._annotations.pop(subject, None)

    def _write_file(self) -> None:
        content = self._file.to_bytes()
        with write_atomically(self.path) as temporary:
            temporary.write_bytes(content)
        self._content = content
        with suppress(OSError):  # The labels are saved, even if the backup cannot be.
            self._backup_path.unlink(missing_ok=True)  # It may belong to another user.
            self._backup_path.write_bytes(content)

    def _back_up_external_edit(self, content: bytes, is_canonical: bool) -> None:
        """Keep both versions of the file, if ``content`` is not what skysift last wrote."""
        # A spreadsheet that was left open can save an old copy over newer labels.
        if self._backup_path.exists():
            if self._backup_path.read_bytes() == content:
                return
            self._backup_path.replace(self.path.with_name(label_csv.BEFORE_EDIT_NAME))
        # Titles, comments and the order of columns are lost when the file is rewritten.
        if not is_canonical:
            with write_atomically(self.path.with_name(label_csv.EDITED_NAME)) as temporary:
                temporary.write_bytes(content)


def _merge_rows(rows: list[LabelRow]) -> Entry:
    return merge_duplicates([row.entry for row in rows]) if rows else EMPTY_ENTRY
