"""The cards, tables and history lines in which imaging programs record the beam."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache

from astropy.io import fits
lazy import radio_beam

from skysift.coordinates.beam import ARCSEC_PER_UNIT, Beam, parse_beam
from skysift.coordinates.fits_header import LazyHeader
from skysift.errors import SkysiftError, suppress_warnings
from skysift.io.errors import translate_decode_errors

#: Extensions that give a beam for each plane: CASA's and AIPS's.
BEAM_TABLES = ("BEAMS", "AIPS CG")
NO_BEAM = "none in the header"


def find_beam(
    headers: list[LazyHeader], read_beam_table: Callable[[], Beam | None]
) -> tuple[Beam | None, str]:
    """Return the beam and a description of its source.

    Parameters
    ----------
    headers
        The image's own header, then the primary header if that is another.
    read_beam_table
        Searches for a beam table, which may require reading the rest of the file.
    """
    candidates = _iter_beam_candidates(headers, read_beam_table)
    return next(((beam, source) for beam, source in candidates if beam), (None, NO_BEAM))


def _iter_beam_candidates(
    headers: list[LazyHeader], read_beam_table: Callable[[], Beam | None]
) -> Iterator[tuple[Beam | None, str]]:
    if headers[0].get_int("CASAMBM"):  # CASA's flag that the table takes precedence over the cards.
        yield read_beam_table(), "beam table"
    for header in headers:
        yield _read_beam_cards(header, "BMAJ", "BMIN", "BPA"), "BMAJ card"
        yield _read_beam_cards(header, "CLEANBMJ", "CLEANBMN", "CLEANBPA"), "CLEANBMJ card"
    yield read_beam_table(), "beam table"
    for header in headers:
        # Other AIPS tasks log a BMAJ too, but as an input and in other units.
        lines = (line for line in header.search_history("BMAJ") if line.split()[:2] == ["AIPS", "CLEAN"])
        yield _parse_history_beam(next(lines, "").replace("=", "= ")), "AIPS HISTORY"
        yield _parse_history_beam(next(header.search_history("restoration:"), "")), "CASA HISTORY"


def _read_beam_cards(
    header: LazyHeader, major_keyword: str, minor_keyword: str, angle_keyword: str
) -> Beam | None:
    def get_arcsec_per_unit(keyword: str, default: float = 3600) -> float:
        # Degrees are the convention, but the FITS standard lets a comment declare another unit.
        return ARCSEC_PER_UNIT.get(header.get_unit(keyword).lower(), default)

    if math.isnan(major := header.get_float(major_keyword) * get_arcsec_per_unit(major_keyword)):
        return None
    minor = header.get_float(minor_keyword, 0) * get_arcsec_per_unit(
        minor_keyword, get_arcsec_per_unit(major_keyword)
    )
    angle_deg = header.get_float(angle_keyword, 0) * (get_arcsec_per_unit(angle_keyword) / 3600)
    return make_valid_beam(major, minor or major, angle_deg)


def make_valid_beam(major_arcsec: float, minor_arcsec: float, pa_deg: float) -> Beam | None:
    """Make a beam, with its axes in order. Return None for a placeholder such as 0 or −1."""
    if minor_arcsec > major_arcsec:
        major_arcsec, minor_arcsec, pa_deg = minor_arcsec, major_arcsec, pa_deg + 90
    try:
        return Beam(float(major_arcsec), float(minor_arcsec), float(pa_deg))
    except SkysiftError:
        return None


@lru_cache(maxsize=256)
def _parse_history_beam(line: str) -> Beam | None:
    if not line:
        return None
    try:
        with suppress_warnings():
            header = fits.Header([("HISTORY", " ".join(line.split()))])
            return parse_beam(radio_beam.Beam.from_fits_history(header))
    except ValueError, IndexError:
        return None


def read_table_beam(table: fits.BinTableHDU, channel: int, polarisation: int) -> Beam | None:
    """Read the beam of one plane from a CASA or AIPS table, in the table's own units."""
    with suppress_warnings(), translate_decode_errors("beam table"):
        rows = table.data
        for column, index in (("POL", polarisation), ("CHAN", channel)):
            if column in rows.names and len(set(rows[column])) > 1:
                rows = rows[rows[column] == index]
        rows = rows[channel : channel + 1] if len(rows) > 1 else rows
        try:
            return parse_beam(radio_beam.Beams.from_fits_bintable(fits.BinTableHDU(rows, table.header))[0])
        except ValueError, IndexError, KeyError:  # A blank channel's beam is 0 or NaN, or a unit is missing.
            return None
