"""The celestial frame of a catalogue's positions, from what the file or the user declares."""

import re
from collections.abc import Mapping
from typing import Any

from skysift.coordinates.frames import Frame
from skysift.errors import SkysiftError

ICRS = Frame()
_ADVICE = "set `catalog_frame` to icrs, fk5, fk4, galactic, supergalactic, ecliptic or an equinox"
#: Systems by the names that FITS, VOTable, HEALPix and users give them, without punctuation.
_SYSTEMS = {
    **dict.fromkeys(("icrs", "icrf"), "ICRS"),
    **dict.fromkeys(("fk5", "eqfk5"), "FK5"),
    **dict.fromkeys(("fk4", "eqfk4"), "FK4"),
    **dict.fromkeys(("fk4noe", "fk4noeterms"), "FK4-NO-E"),
    **dict.fromkeys(("galactic", "gal", "g", "glon"), "Galactic"),
    **dict.fromkeys(("supergalactic", "slon"), "Supergalactic"),
    **dict.fromkeys(("ecliptic", "eclfk5", "ecl", "e", "elon", "barycentricmeanecliptic"), "Ecliptic"),
    # Equatorial, with the system implied by the equinox.
    **dict.fromkeys(("", "equatorial", "celestial", "cel", "equ", "eq", "c"), ""),
}
_FRAME_NAME = re.compile(r"(.*?)[\s:,(]*(?:([bj]?)(\d{4}(?:\.\d*)?))?\)?")
_NON_EQUATORIAL_NAMES = {
    "Supergalactic": r"^pos[._]s(uper)?g|(?<![a-z])(sgl|slon|sglon)(?![a-z])|supergal",
    "Galactic": r"^pos[._]gal|glon|^(l|lii|l_?deg|gl)$|(?<![a-z])gal(actic)?[ _]?l(ong?(itude)?)?(?![a-z])",
    "Ecliptic": r"^pos[._]ec|(?<![a-z])(elon|ecl(iptic)?[ _]?lon)",
}
# Other years in a name or a description, as in RA_2019 or J2016, are dates of observation.
_EQUINOX_IN_NAME = re.compile(r"b(?:18|19|20)\d\d|j20[257][05]|j?(?<!\d)(?:18[57]5|19(?:00|25|50|75))(?!\d)")
_EQUINOX_IN_DESCRIPTION = re.compile(r"(?:\b(?=[bj]1[89])|\((?=19[05]0)|equinox\W*)([bj]?1[89]\d\d)(?!\d)")


def is_equatorial(frame: Frame) -> bool:
    """Return whether the frame's longitude is a right ascension."""
    return frame.system not in _NON_EQUATORIAL_NAMES


def parse_frame(declaration: str) -> Frame:
    """Parse a system, an equinox or both.

    The defaults are those of the FITS standard. FK5 at J2000 is taken as ICRS, which is within 0.03″ of it.

    >>> [str(parse_frame(text)) for text in ("eq_FK4", "1975", "fk5 1975", "J2000", "GALACTIC")]
    ['FK4 B1950', 'FK4 B1975', 'FK5 J1975', 'ICRS', 'Galactic']
    """
    match = _FRAME_NAME.fullmatch(" ".join(declaration.lower().split())[:100])
    if not match or (system := _SYSTEMS.get(re.sub(r"[\W_]", "", match[1]))) is None:
        raise SkysiftError(f"the frame {declaration.strip()[:60]!r} is not supported; {_ADVICE}")
    prefix, year = match[2], float(match[3] or (1950 if system.startswith("FK4") else 2000))
    system = system or ("FK4" if prefix == "b" or (not prefix and year < 1984) else "FK5")
    if system in ("ICRS", "Galactic", "Supergalactic"):
        return Frame(system)
    if not 1700 <= year <= 2300:
        raise SkysiftError(f"the equinox {year:g} is not between 1700 and 2300; {_ADVICE}")
    return ICRS if (system, year) == ("FK5", 2000) else Frame(system, year)


def find_frame_declarations(keywords: Mapping[Any, Any]) -> tuple[str, ...]:
    """Return the frame that a header or a table's metadata declares, for `parse_frame`; empty if none."""
    values = {str(key).lower(): str(value).strip(" '\"") for key, value in keywords.items()}
    values = {key: value for key, value in values.items() if value.lower() not in ("", "none", "0", "0.0")}
    systems = [values[key] for key in ("coordsys", "coosys", "radesys", "radecsys") if key in values]
    if re.match(r"(?i)<?(icrs|fk[45]|(super)?galactic|.*ecliptic|[bj]\d{4})", values.get("frame", "")):
        systems.insert(0, values["frame"])
    # COORDSYS = 'GAL' overrides RADESYS, which describes equatorial axes only; COORDSYS = 'C' defers to it.
    system = next((name for name in systems if _SYSTEMS.get(name.lower()) != ""), "")
    equinox = values.get("equinox", "")
    if not equinox and (
        epoch := re.fullmatch(r"[BJbj]?((?:18|19|20)\d\d(?:\.\d*)?)", values.get("epoch", ""))
    ):
        if float(epoch[1]) % 25 == 0 or epoch[0][0] in "Bb":
            equinox = epoch[0]
        elif "EPOCH" in keywords and system.upper() != "ICRS":
            # FITS defines EPOCH as the equinox, but astrometric catalogues store the observation date in it.
            return (f"EPOCH = {epoch[0]} without EQUINOX",)
    declaration = system if re.search(r"\d{4}", system) else f"{system} {equinox}".strip()
    return (declaration,) if declaration else ()


def find_non_equatorial_system(name: str, ucd: str) -> str | None:
    """Return the system of a longitude column whose UCD or name marks it as other than a right ascension."""
    for text in (ucd.lower(), re.sub(r"\s*[(\[].*", "", name.lower())):
        for system, pattern in _NON_EQUATORIAL_NAMES.items():
            if re.search(pattern, text):
                return system
    return None


def resolve_frame(
    name: str, *, ucd: str, description: str, column_frame: str, table_frames: tuple[str, ...]
) -> Frame:
    """Return the frame of the longitude column ``name``. The most specific declaration takes precedence.

    That is its UCD or name, then ``column_frame``, then its ``description``, then ``table_frames``.
    """
    name, description = name.lower(), re.sub(r"\bep(och)?\W*[bj]?\d+", "", description.lower())
    system = find_non_equatorial_system(name, ucd)
    if system in ("Galactic", "Supergalactic"):
        return Frame(system)
    if system == "Ecliptic" and column_frame:
        return parse_frame(column_frame)
    system = system or "".join(re.findall("fk[45]", name)[:1])
    if equinox := _EQUINOX_IN_NAME.search(name):
        return parse_frame(f"{system} {equinox[0]}")
    if re.search("2000|icrs", name):
        return parse_frame(f"{system} 2000")
    if column_frame:
        table_frames = (column_frame,)
    elif re.search("j2000|\\(2000|icrs", description):
        table_frames = ()
    elif equinox := _EQUINOX_IN_DESCRIPTION.search(description):
        table_frames = (equinox[1],)
    frames = set(map(parse_frame, table_frames)) or {ICRS}
    if len(frames) > 1:
        raise SkysiftError(f"several frames are declared ({', '.join(sorted(map(str, frames)))}); {_ADVICE}")
    frame = frames.pop()
    if not system or frame.system.lower().startswith(system.lower()):
        return frame
    return parse_frame(f"{system} {frame.equinox if system == 'Ecliptic' and frame.equinox else ''}")
