"""Names for candidates and for the files that are named after them."""

import ntpath
import re
from collections.abc import Iterable
from pathlib import Path


def deduplicate_names(requested: Iterable[str]) -> list[str]:
    """Return the names in order, with a numeric suffix on each duplicate.

    The comparison is case-insensitive, as it is for FITS columns and on many file systems.

    >>> deduplicate_names(["a", "A", "a_2", "a"])
    ['a', 'A_3', 'a_2', 'a_4']
    """
    names = list(requested)
    used_names = {name.casefold() for name in names}
    if len(used_names) == len(names):
        return names
    last_suffix: dict[str, int] = {}
    for index, name in enumerate(names):
        folded = name.casefold()
        if folded not in last_suffix:
            last_suffix[folded] = 1
            continue
        suffix = last_suffix[folded] + 1
        while f"{folded}_{suffix}" in used_names:
            suffix += 1
        last_suffix[folded] = suffix
        used_names.add(f"{folded}_{suffix}")
        names[index] = f"{name}_{suffix}"
    return names


def get_file_stem(name: str) -> str:
    """Return a file's name without its directory and suffix, or both suffixes if it is compressed.

    >>> get_file_stem("/data/J12.5+30.fits.gz")
    'J12.5+30'
    """
    path = Path(name)
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".fz") else path.stem


def to_portable_stem(stem: str) -> str:
    """Return a stem that, with a suffix, is a valid file name on Windows too, where output may be copied.

    >>> [to_portable_stem(stem) for stem in ("J12.5+30", "12:30/a", "con", "Aux.2")]
    ['J12.5+30', '12_30_a', '_con', '_Aux.2']
    """
    stem = re.sub(r'[\x00-\x1f"*/:<>?\\|]', "_", stem)
    return f"_{stem}" if ntpath.isreserved(f"{stem}.suffix") else stem
