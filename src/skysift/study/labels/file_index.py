"""Match the names that people type to image files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

_SUFFIX = re.compile(r"(\.(fits?|fts|imfits|png|jpe?g))?(\.(gz|fz))?$", re.IGNORECASE)


class FileIndex:
    """Finds files by name, with or without directory and suffix, in any letter case.

    Examples
    --------
    >>> index = FileIndex(["/a/0007.fits", "/a/x.png", "/b/x.png"])
    >>> index.find("0007"), index.find("7"), index.find("B/X.PNG"), index.find("x")
    ([0], [0], [2], [1, 2])
    """

    def __init__(self, files: Sequence[str]) -> None:
        self._parts = [_split_path(file) for file in files]
        self.example = self._parts[0][-1]
        self._by_key: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for index, parts in enumerate(self._parts):
            for key in _make_lookup_keys(parts):
                self._by_key[key].append(index)

    def find(self, name: str) -> list[int]:
        """Return the indices of the best matches to a name: none, one, or several if it is ambiguous."""
        parts = _split_path(name)
        matches = next((self._by_key[key] for key in _make_lookup_keys(parts) if key in self._by_key), [])
        # A raster image and a FITS file with the same number are more likely two data sets than one.
        matches = [
            n for n in matches if _get_file_type(parts[-1]) in ("", _get_file_type(self._parts[n][-1]))
        ]
        # Among files that the name matches, its suffix and then its letter case may still tell them apart.
        for normalise in (str.lower, _get_stem, str):
            matches = [n for n in matches if normalise(self._parts[n][-1]) == normalise(parts[-1])] or matches
        return matches


def get_parent_name(name: str) -> str:
    """Return the innermost directory in a name, or "" if it has none."""
    return "".join(_split_path(name)[-2:-1]).lower()


def _get_file_type(name: str) -> str:
    """Return the file type that a name's suffix denotes, or "" if it has none."""
    suffix = name.removeprefix(_get_stem(name)).lower()
    return "raster" if suffix.startswith((".png", ".jp")) else "FITS" if suffix else ""


def _split_path(name: str) -> list[str]:
    name = unicodedata.normalize("NFC", name.strip())  # macOS stores accents as combining characters.
    return [part for part in re.split(r"[/\\]", name) if part not in ("", ".")] or [""]


def _get_stem(name: str) -> str:
    return _SUFFIX.sub("", name, count=1)


def _make_lookup_keys(parts: list[str]) -> list[tuple[str, ...]]:
    """Return the suffixes of a path, longest first. Its prefix may differ, since the data may have moved."""
    *directories, name = (part.lower() for part in parts)
    stem = _get_stem(name)
    # A spreadsheet turns 0007 into 7.
    stem = stem.lstrip("0") or "0" if stem.isdecimal() else stem
    return [(*directories[start:], stem) for start in range(len(directories) + 1)]
