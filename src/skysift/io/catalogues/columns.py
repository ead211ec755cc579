"""Selection of the catalogue columns that hold positions and names."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from skysift.errors import SkysiftError
from skysift.io.catalogues.angles import get_degrees_per_unit
from skysift.io.errors import format_name_list

#: Each column's UCD (Unified Content Descriptor), or "", by column name.
type ColumnUcds = Mapping[str, str]


class CoordinateColumns(NamedTuple):
    """The names of a longitude column and its latitude column."""

    ra: str
    dec: str


_LATITUDE_NAMES = {
    "ra": ("dec", "de", "decl", "declination"),
    "rightascension": ("declination", "dec"),
    "alpha": ("delta",),
    "glon": ("glat",),
}
_LONGITUDE = re.compile(r"(?<![a-z])(rightascension|ra|alpha|glon)")
# Affixes of "RA" in the name of a catalogue's main position: frames, units and source finders' conventions.
_STANDARD_AFFIXES = re.compile(
    r"(col|s|[jb]?2000|b?19(00|50|75)|icrs|fk[45]|deg(ree)?s?|d|rad|hours?|h[dr]?|hms|dms|str|cont|sex)*[1-9]?"
)
_NOT_A_POSITION = re.compile(r"^[euf]_|_e$|err|sig|unc|pm|offset|diff|^d_?(ra|de)|delta_?(ra|de)")
_BRACKETED_SUFFIX = re.compile(r" ?[(\[]([^()\[\]]*)[)\]]\s*$")
_SURVEY_NAME_KEYS = ("componentname", "sourcename")
_NAME_KEYS = (
    "name",
    "objectname",
    "objname",
    "iauname",
    "jname",
    "mainid",
    "designation",
    "object",
    "target",
)
_ID_KEYS = ("componentid", "sourceid", "objid", "id", "source")


def parse_unit_from_name(name: str) -> str:
    """Return the angular unit in a column name such as "RA (deg)", "ra_rad" or "RAdeg", or ""."""
    if suffix := _BRACKETED_SUFFIX.search(name):
        words = [suffix[1], *re.split(r"[,;\s]+", suffix[1])]
    else:
        words = re.split(r"[_\s/]|^(?:ra|dec?)(?=rad|deg)", name.lower())[1:][-1:]
    return next(filter(get_degrees_per_unit, words), "")


def find_column(names: list[str], requested: str, parameter: str) -> str:
    """Return the column that ``parameter`` requests, in any letter case and with or without its unit."""
    for key in (str, str.lower, _normalise_name):
        if len(matches := [name for name in names if key(name) == key(requested)]) == 1:
            return matches[0]
    raise SkysiftError(
        f"no column is called {requested!r}; `{parameter}` takes one of {format_name_list(names)}"
    )


def find_coordinate_columns(ucds: ColumnUcds) -> list[CoordinateColumns]:
    """Return the pairs with the highest priority: by UCD, standard name, any name with RA, or Galactic."""
    by_ucd = _match_by_ucd(ucds, "pos.eq.ra", "pos.eq.dec")
    main = [pair for pair in by_ucd if all("meta.main" in _split_ucd(ucds[name]) for name in pair)]
    by_name = [pair for pair in _match_by_name(list(ucds)) if "glon" not in pair.ra.lower()]
    standard = [pair for pair in by_name if _is_standard_name(pair.ra)]
    by_both = [pair for pair in by_ucd if pair in standard]
    return main or by_both or by_ucd or standard or by_name or find_galactic_columns(ucds)


def find_galactic_columns(ucds: ColumnUcds) -> list[CoordinateColumns]:
    """Return the pairs of Galactic longitude and latitude."""
    by_name = [pair for pair in _match_by_name(list(ucds)) if "glon" in pair.ra.lower()]
    return _match_by_ucd(ucds, "pos.galactic.lon", "pos.galactic.lat") or by_name


def find_sexagesimal_columns(names: list[str]) -> list[str]:
    """Return the seven columns, RAh to DEs, into which journal tables split a position; or none."""
    by_key = {name.lower(): name for name in names}
    keys = ("rah", "ram", "ras", "de-", "ded", "dem", "des")
    return [by_key[key] for key in keys] if by_key.keys() >= set(keys) else []


def find_name_columns(ucds: ColumnUcds) -> list[str]:
    """Return the column of row names; two for Aegean, which numbers sources within islands; or none."""
    by_key = {_normalise_name(name).removeprefix("col"): name for name in reversed(list(ucds))}
    words = {name: _split_ucd(ucd) for name, ucd in ucds.items()}
    choices = [
        *([by_key[key]] for key in _SURVEY_NAME_KEYS if key in by_key),
        *([name] for name in ucds if words[name][0] == "meta.id" and "meta.main" in words[name]),
        *([by_key[key]] for key in _NAME_KEYS if key in by_key),
        *([[by_key["island"], by_key["source"]]] if {"island", "source"} <= by_key.keys() else []),
        *([name] for name in list(ucds)[:1] if re.fullmatch("(?i)(?!.*file).*name", name)),
        *([by_key[key]] for key in _ID_KEYS if key in by_key),
    ]
    return choices[0] if choices else []


def _normalise_name(name: str) -> str:
    return re.sub(r"[\W_]", "", _BRACKETED_SUFFIX.sub("", name).lower())


def _is_standard_name(name: str) -> bool:
    affixes = re.sub("rightascension|ra|alpha", "", _normalise_name(name), count=1)
    # A bare "alpha" is more often a spectral index.
    return name.lower() != "alpha" and len(name) < 40 and bool(_STANDARD_AFFIXES.fullmatch(affixes))


def _match_by_name(names: list[str]) -> list[CoordinateColumns]:
    """Return the pairs whose names differ only in that one has RA where the other has Dec."""
    usable = [name for name in names if len(name) < 100 and not _NOT_A_POSITION.search(name.lower())]
    by_key = {_get_pair_key(name): name for name in reversed(usable)}
    pairs = []
    for name in usable:
        key = _get_pair_key(name)
        for match in _LONGITUDE.finditer(key):
            dec_keys = (
                key[: match.start()] + word + key[match.end() :] for word in _LATITUDE_NAMES[match[1]]
            )
            if dec_name := next(filter(None, map(by_key.get, dec_keys)), None):
                pairs.append(CoordinateColumns(name, dec_name))
    return pairs


def _get_pair_key(name: str) -> str:
    """Reduce a name to the part that a pair shares. Their units may differ, as in ra_hms and dec_dms."""
    if not re.search(r"1[89]\d\d", name):
        name = _BRACKETED_SUFFIX.sub("", name)
    name = re.sub(r"(?<=[a-z])(?=RA|D[Ee])", "_", name).lower()
    name = re.sub(r"right[ _]ascension", "rightascension", name.replace(".", ""))
    name = re.sub(r"[\s-]+", "_", name)
    return re.sub(r"[hd]ms|(?<![a-z])(h|hr|hours?|deg|degrees?)$", "", name).rstrip("_")


def _match_by_ucd(ucds: ColumnUcds, longitude: str, latitude: str) -> list[CoordinateColumns]:
    longitudes, latitudes = (
        [name for name, ucd in ucds.items() if _split_ucd(ucd)[0] == word] for word in (longitude, latitude)
    )
    if len(longitudes) != len(latitudes):
        return []
    return list(map(CoordinateColumns, longitudes, latitudes, strict=True))


def _split_ucd(ucd: str) -> list[str]:
    """Return the words of a UCD, with UCD1 (POS_EQ_RA_MAIN, ID_MAIN) translated to UCD1+."""
    ucd = re.sub(r"^id_", "meta.id_", ucd.lower()).replace("_main", ";meta.main").replace("_", ".")
    return [word.strip() for word in ucd.split(";")]
