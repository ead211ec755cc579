"""Conversion of a column of angles, in any usual notation, to degrees."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from astropy import units
lazy from astropy.coordinates import Angle

from skysift.errors import SkysiftError

#: Cell values, in lower case, that mean "no value".
MISSING_VALUES = frozenset(("", "nan", "-", "--", "---", "null", "none", "na", "n/a", "#n/a", "?", "..."))

# Spellings that Astropy rejects or parses as a time. Sexagesimal cells ("h:m:s") need no scale factor.
_DEGREE_ALIAS = re.compile(r"d|degs|(decimal )?degrees|[hd]+[: ]?m+([: ]?s+(\.s+)?)?")
_HOUR_ALIAS = re.compile(r"h|hrs?|hours?")
_DECIMAL = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[ed][+-]?\d+)?) ?(deg|d|°)?", re.ASCII)
_SEXAGESIMAL = re.compile(
    r"([+-]?) ?(\d{1,3})(?: ?([:hd°]) ?| )(\d{1,2}(?:\.\d*)?)"
    r"(?:(?: ?[:m'′] ?| )(\d{1,2}(?:\.\d*)?) ?(?:s|\"|″|'')?| ?[m'′])?",
    re.ASCII,
)
_CASA_DECLINATION = re.compile(r"([+-]?\d{1,3})\.(\d\d)\.(\d\d(?:\.\d*)?)", re.ASCII)


@lru_cache(maxsize=1024)
def get_degrees_per_unit(unit: str) -> float | None:
    """Return the size of ``unit`` in degrees, or None if it is not an angular unit."""
    unit = unit.strip(" \"'[]()").lower()
    if _DEGREE_ALIAS.fullmatch(unit):
        return 1.0
    if _HOUR_ALIAS.fullmatch(unit) or unit == "hourangle":
        return 15.0
    with suppress(ValueError, TypeError, ArithmeticError):
        if re.search("rad|deg|arc|[mu]as|°", unit):
            return float(units.Unit(re.sub(r"(radian|arc(sec|min)\w*?)s$", r"\1", unit)).to(units.deg))
    return None


def to_degrees(
    values: NDArray[Any], unit: str, *, is_ra: bool, format_location: Callable[[int], str]
) -> NDArray[np.float64]:
    """Convert numbers or text to degrees, with NaN for missing values.

    Parameters
    ----------
    values
        One column, which may be masked.
    unit
        The unit of plain numbers; degrees if empty.
    is_ra
        Whether sexagesimal values without a unit marker are in hours.
    format_location
        Describes the cell at a row index, for error messages.
    """
    scale = get_degrees_per_unit(unit) if unit.strip("- ") else 1.0
    if scale is None or values.ndim != 1:
        cause = f"its unit is {unit}" if scale is None else f"its shape is {values.shape[1:]}"
        raise SkysiftError(f"{format_location(0)} is not one angle: {cause}")
    data, mask = np.asarray(values), np.ma.getmaskarray(values)
    if data.dtype.kind in "iuf":
        with np.errstate(over="ignore", invalid="ignore"):
            return np.where(mask, np.nan, np.multiply(data, scale, dtype=float))
    degrees, is_unmarked = np.full(len(data), np.nan), np.zeros(len(data), bool)
    for index in map(int, np.flatnonzero(~mask)):
        cell = data.item(index)
        text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
        try:
            degrees[index], is_unmarked[index] = _parse_angle(text, scale)
        except ValueError, units.UnitsError:
            raise SkysiftError(f"{format_location(index)}: {text[:40]!r} is not an angle") from None
    # An RA such as 150:12:30 puts its whole column in degrees, unless such values are a minority of typos.
    exceeds_24 = is_unmarked & (degrees > 24)
    if is_ra and 0 < 2 * exceeds_24.sum() < is_unmarked.sum():
        raise SkysiftError(f"{format_location(int(exceeds_24.argmax()))} is over 24 hours")
    if is_ra and not exceeds_24.any():
        degrees[is_unmarked] *= 15
    return degrees


def _parse_angle(text: str, scale: float) -> tuple[float, bool]:
    """Return the value in degrees, and whether it is sexagesimal without a unit marker, so possibly hours.

    `Angle` is too slow for millions of cells and rejects exponents, so it gets only the rare notations.
    """
    text = " ".join(text.lower().replace("−", "-").replace("–", "-").replace(",", ".").split()).lstrip("'")
    if match := _SEXAGESIMAL.fullmatch(text):
        sign, whole, marker, minutes, seconds = match.groups("0")
        if float(minutes) > 60 or float(seconds) > 60:
            raise ValueError(text)
        value = (int(whole) + float(minutes) / 60 + float(seconds) / 3600) * (-1 if sign == "-" else 1)
        return value * (15 if marker == "h" else 1), marker not in "hd°"
    if match := _DECIMAL.fullmatch(text):
        return float(match[1].replace("d", "e")) * (1 if match[2] else scale), False
    if match := _CASA_DECLINATION.fullmatch(text):
        return _parse_angle("{}d{}m{}".format(*match.groups()), scale)
    if text in MISSING_VALUES:
        return math.nan, False
    # Without an explicit unit, `Angle` would read "30m" as arcminutes and "5s" as arcseconds.
    if not re.search("[hʰ]|rad|arc", text):
        raise ValueError(text)
    return Angle(text).degree, False
