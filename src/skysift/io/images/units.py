"""Brightness units, in the spellings that radio software writes to BUNIT."""

import re
from functools import lru_cache

lazy from astropy import units

from skysift.errors import SkysiftError, suppress_warnings

#: Case-insensitive patterns and their replacements in Astropy's syntax, applied in order.
_SPELLINGS = (
    (r"(?<=\w)\s+\([a-z_ ]+\)$", ""),  # A trailing remark, as in "K (Tb)".
    (r"Âµ|Î¼|µ|μ|micro-?", "u"),  # The first two are UTF-8 decoded as Latin-1.
    (r"milli-?", "m"),
    (r"jansk(?:ys?|ies)|jy", "Jy"),
    (r"\s+per\s+", "/"),
    (r"(?<![a-z])(?:beam|bm|bea|b)(?![a-z])", "beam"),
    (r"/\s*beam[.* ]+(?=k?m)", " beam-1 "),  # CASA's Jy/beam.km/s has only the beam in the denominator.
    (r"(?<![a-z])(?:pixels?|pixe?|px)(?![a-z])", "pix"),
    (r"(?<![a-z])(?:sr|ster|steradian)(?![a-z])", "sr"),
    (r"kelvins?|^k$", "K"),
    (r"arcsec", "arcsec"),
    (r"km/s", "km/s"),
    (r"m/s", "m/s"),
)


@lru_cache(maxsize=256)
def parse_unit(text: str) -> units.UnitBase | None:
    """Parse a BUNIT value. Return None if it is empty or unknown.

    In text without lower case, as AIPS writes it, M is milli, except in MJY/SR.

    >>> parse_unit("MJY/BEAM"), parse_unit("MJY/SR")
    (Unit("mJy / beam"), Unit("MJy / sr"))
    """
    text = text.strip().strip("[]")
    if text.isupper() and "SR" not in text:
        text = re.sub(r"^[MUN](?=JY|K\b)", lambda prefix: prefix[0].lower(), text)
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    try:
        with suppress_warnings():
            return units.Unit(text) if text else None
    except ValueError:
        return None


def compute_unit_scale(from_unit: str, to_unit: str) -> float:
    """Compute the factor that converts values in the BUNIT ``from_unit`` to ``to_unit``.

    An empty unit is taken to be the other one. A plain flux density, such as mJy, is taken to be per
    beam or per pixel if the other unit is.

    Raises
    ------
    SkysiftError
        If a unit is unknown, or the two are of different quantities.
    """
    if not from_unit or not to_unit or from_unit == to_unit:
        return 1.0
    source, target = parse_unit(from_unit), parse_unit(to_unit)
    if source is None or target is None:
        if source is target and from_unit.casefold() == to_unit.casefold():
            return 1.0
    else:
        is_flux_density = source.is_equivalent(units.Jy) or target.is_equivalent(units.Jy)
        for factor in (1, units.beam, units.beam**-1, units.pix, units.pix**-1) if is_flux_density else (1,):
            if (ratio := units.Unit(source * factor / target)).is_equivalent(units.one):
                return float(ratio.to(units.one))
    raise SkysiftError(f"the unit {from_unit!r} cannot be converted to {to_unit!r}")
