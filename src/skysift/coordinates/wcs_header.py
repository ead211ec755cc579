"""The two celestial axes of a header, rewritten as a standard 2-D header for wcslib.

wcslib skips a card that it cannot parse, and fails on an invalid card of any axis, used or not. Passing
it only the cards of the celestial axes, in standard form, avoids both.
"""

import math
import re
from functools import lru_cache

from skysift.coordinates.fits_header import CARD_LENGTH, LazyHeader
from skysift.errors import SkysiftError

#: The two celestial axes, counted from 0 in FITS order: first x, then y.
type Axes = tuple[int, int]

_LONGITUDE_TYPE = re.compile(r"RA|\wLON")
_AXIS_KEYWORD = re.compile(r"(CTYPE|CUNIT|CRVAL|CRPIX|CDELT|CROTA|PV)0?(\d)(_\d+)?")
_MATRIX_KEYWORD = re.compile(r"(PC|CD)0{0,2}(\d)(?:_0?|00)(\d)")
_GLOBAL_KEYWORD = re.compile(r"LONPOLE|LATPOLE|PROJP\d|[AB]P?_(ORDER|\d_\d)")
_REFERENCE_SYSTEM = re.compile(r"(ICRS|ICRF|FK5|FK4-NO-E|FK4|GAPPT)?[ ,_-]*([JB]?\d{4}\.?\d*)?")
_EPOCH = re.compile(r"([JB]?) ?(\d{4}\.?\d*)")


def get_axis_type(header: LazyHeader, axis: int) -> str:
    """Return the quantity along ``axis``, such as RA, FREQ or STOKES; "" if the header names none."""
    return header.get_string(f"CTYPE{axis + 1}").upper().partition("-")[0]


def find_sky_axes(header: LazyHeader, axis_count: int) -> Axes | None:
    """Find the longitude and latitude axes among the first ``axis_count``."""
    types = [get_axis_type(header, axis) for axis in range(axis_count)]
    for longitude in filter(_LONGITUDE_TYPE.fullmatch, types):
        if (latitude := "DEC" if longitude == "RA" else f"{longitude[0]}LAT") in types:
            first, second = sorted((types.index(longitude), types.index(latitude)))
            return first, second
    return None


def extract_celestial_header(header: LazyHeader, axes: Axes) -> str:
    """Return the text of a header that has only ``axes``, numbered 1 and 2."""
    cards = {
        renumbered: _format_card(renumbered, _read_wcs_value(header, keyword))
        for keyword in header
        if (renumbered := _renumber_keyword(keyword, axes))
    }
    if "CRVAL1" not in cards or "CRVAL2" not in cards:
        raise SkysiftError("the header gives no reference position (CRVAL)")
    if cards.keys().isdisjoint(("CDELT1", "CD1_1", "CD1_2", "PC1_1", "PC1_2")):
        raise SkysiftError("the header gives no pixel size (CDELT or CD)")
    for keyword in (f"{prefix}{axis + 1}" for prefix in ("CPDIS", "CQDIS", "D2IMDIS") for axis in axes):
        if keyword in header:
            raise SkysiftError(f"the distortion {keyword} = {header.get_string(keyword)!r} is not supported")
    is_galactic = get_axis_type(header, axes[0]).startswith(("G", "S"))  # RADESYS does not apply to these.
    return "".join(cards.values()) + ("" if is_galactic else _make_frame_cards(header))


@lru_cache(maxsize=4096)
def _renumber_keyword(keyword: str, axes: Axes) -> str | None:
    numbers = {str(axis + 1): number for number, axis in enumerate(axes, 1)}
    if (match := _AXIS_KEYWORD.fullmatch(keyword)) and match[2] in numbers:
        return f"{match[1]}{numbers[match[2]]}{match[3] or ''}"
    if (match := _MATRIX_KEYWORD.fullmatch(keyword)) and match[2] in numbers and match[3] in numbers:
        return f"{match[1]}{numbers[match[2]]}_{numbers[match[3]]}"
    return keyword if _GLOBAL_KEYWORD.fullmatch(keyword) else None


def _read_wcs_value(header: LazyHeader, keyword: str) -> str | float:
    if keyword.startswith("CTYPE"):
        return header.get_string(keyword).upper()
    if keyword.startswith("CUNIT"):
        return header.get_string(keyword).lower()
    return header.require_count(keyword) if keyword.endswith("ORDER") else header.require_float(keyword)


def _make_frame_cards(header: LazyHeader) -> str:
    """Return RADESYS and EQUINOX, from these or the older RADECSYS and EPOCH, which may read 'J2000'."""
    declared_system = header.get_string("RADESYS") or header.get_string("RADECSYS")
    if not (match := _REFERENCE_SYSTEM.fullmatch(declared_system.upper())):
        raise SkysiftError(f"the reference system RADESYS = {declared_system!r} is unknown")
    system, epoch_text = (match[1] or "").replace("ICRF", "ICRS"), match[2] or ""
    for keyword in ("EPOCH", "EQUINOX"):
        year = header.get_float(keyword)
        # Zero, a negative year and an empty string are placeholders.
        if text := header.get_string(keyword) if math.isnan(year) else str(year) if year > 0 else "":
            epoch_text = text
    if system == "ICRS" or not epoch_text:
        return _format_card("RADESYS", system) if system else ""
    if not (epoch := _EPOCH.fullmatch(epoch_text.upper())) or not 1000 <= float(epoch[2]) <= 3000:
        raise SkysiftError(f"the equinox {epoch_text!r} is not a year from 1000 to 3000")
    system = system or {"J": "FK5", "B": "FK4"}.get(epoch[1], "")
    return (_format_card("RADESYS", system) if system else "") + _format_card("EQUINOX", float(epoch[2]))


@lru_cache(maxsize=4096, typed=True)
def _format_card(keyword: str, value: str | float) -> str:
    """Format a card. ``fits.Card`` would cut a float to 20 characters."""
    if isinstance(value, str):
        value = re.sub(r"[^\w-]", "", value, flags=re.ASCII)[:60]
        return f"{keyword:8}= '{value:8}'".ljust(CARD_LENGTH)
    return f"{keyword:8}= {value!r:>20}".upper().ljust(CARD_LENGTH)
