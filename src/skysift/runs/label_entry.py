"""One author's label, tags and note for a candidate, and the names of authors.

The empty name is the unnamed author, who owns every row of labels.csv that has no ``author``.
"""

import getpass
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from skysift.errors import SkysiftError

LABELS = ("complex", "simple", "artefact", "interesting")
#: In characters, for a note or a list of tags. A spreadsheet cell holds 32,767.
MAX_TEXT_LENGTH = 30_000
MAX_AUTHOR_LENGTH = 100
#: ICRS degrees as ``"RA DEC"``, or pixels as ``"X Y px"``.
POSITION_PATTERN = re.compile(r"([+-]?\d+(?:\.\d*)?) +([+-]?\d+(?:\.\d*)?)( px)?")

#: New values for fields of an `Entry`. ``tags`` is a list, or text with commas.
type EntryChanges = Mapping[str, str | Iterable[str]]


class InvalidEntryError(SkysiftError):
    """A label, text or author name that cannot be stored."""


@dataclass(frozen=True)
class Entry:
    """The label, tags and note of one candidate: one author's, or the consensus of all.

    Attributes
    ----------
    label
        ``"complex"``, ``"simple"``, ``"artefact"``, ``"interesting"`` or empty.
    tags, note
        Free text.
    source
        The origin of an imported label. Empty for the author's own.
    votes
        The volunteers' vote counts, such as ``"complex 4, simple 1"``.
    joined, detached
        The positions of the objects that are joined to the candidate, and of the components that are detached
        from it, separated by semicolons. They are empty in the consensus of several authors.
    """

    label: str = ""
    tags: tuple[str, ...] = ()
    note: str = ""
    source: str = ""
    votes: str = ""
    joined: str = ""
    detached: str = ""

    def has_label(self, label: str) -> bool:
        """Return whether the entry has ``label``. An interesting candidate is also complex."""
        return self.label == label or (label, self.label) == ("complex", "interesting")

    def has_tag(self, tag: str) -> bool:
        """Return whether the entry has ``tag``, in any letter case."""
        return tag.strip().casefold() in map(str.casefold, self.tags)

    @property
    def is_imported(self) -> bool:
        """Whether the label comes from `votes`. One edited in a spreadsheet keeps only the `source`."""
        return bool(self.label and self.source) and self.votes.startswith(self.label)


EMPTY_ENTRY = Entry()


def parse_label(text: str) -> str | None:
    """Return the label that ``text`` names, ``""`` for blank text, or None if it is not a label."""
    label = text.strip().lower().replace("artifact", "artefact")
    return label if label in ("", *LABELS) else None


def split_tags(text: str) -> tuple[str, ...]:
    """Return the distinct tags in comma-separated ``text``."""
    return tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def split_positions(text: str) -> tuple[str, ...]:
    """Return the distinct positions in semicolon-separated ``text``."""
    return tuple(dict.fromkeys(filter(None, map(str.strip, text.split(";")))))


def apply_changes(entry: Entry, changes: EntryChanges, *, check_length: bool = True) -> Entry:
    """Return ``entry`` with the validated and normalised ``changes``."""
    texts = {name: value if isinstance(value, str) else ",".join(value) for name, value in changes.items()}
    if "label" in texts:
        if (label := parse_label(texts["label"])) is None:
            raise InvalidEntryError(f"{texts['label'][:40]!r} is not a label; use {', '.join(LABELS)}")
        texts = {"source": "", **texts, "label": label}
    for name in texts.keys() & {"tags", "note", "joined", "detached"}:
        if check_length and (length := len(texts[name])) > MAX_TEXT_LENGTH:
            raise InvalidEntryError(f"{name} has {length:,} characters, and the limit is {MAX_TEXT_LENGTH:,}")
        texts[name] = normalise_text(texts[name])
    for name in texts.keys() & {"joined", "detached"}:
        positions, saved = split_positions(texts[name]), split_positions(getattr(entry, name))
        if check_length and not all(POSITION_PATTERN.fullmatch(text) or text in saved for text in positions):
            raise InvalidEntryError(f"{name} must be positions such as '150.1 -2.2', separated by semicolons")
        texts[name] = "; ".join(positions)
    tags = split_tags(texts.pop("tags")) if "tags" in texts else entry.tags
    return replace(entry, tags=tags, **texts)


def format_field(entry: Entry, field: str) -> str:
    """Return a field of ``entry`` as the text of its cell."""
    return ", ".join(entry.tags) if field == "tags" else getattr(entry, field)


def normalise_text(text: str) -> str:
    """Return ``text`` as it will be read back: stripped, with LF line ends and no control characters."""
    lines = text.encode(errors="replace").decode().splitlines()
    return "\n".join("".join(c if c >= " " or c == "\t" else " " for c in line) for line in lines).strip()


def normalise_author(author: str) -> str:
    """Return ``author`` on one line with single spaces, or raise `InvalidEntryError` if it is too long."""
    if len(author) > MAX_AUTHOR_LENGTH:
        raise InvalidEntryError(
            f"author has {len(author):,} characters, and the limit is {MAX_AUTHOR_LENGTH}"
        )
    return " ".join(normalise_text(author).split())


def get_author_key(author: str) -> str:
    """Return the key by which names are compared. The page's ``toAuthorKey`` does the same."""
    return " ".join(unicodedata.normalize("NFC", author).lower().split())


def get_default_author(run_directory: Path) -> str:
    """Return the unnamed author for the owner of ``run_directory``, and the login name for other users.

    The owner can then change labels that were saved without an author, and other users cannot.
    """
    if not hasattr(os, "getuid") or run_directory.stat().st_uid == os.getuid():
        return ""
    try:
        return getpass.getuser()
    except OSError:  # A container may run under a uid that has no name.
        return f"user-{os.getuid()}"
