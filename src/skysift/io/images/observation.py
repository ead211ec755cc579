"""The frequency of an image, and the cards that describe its observation."""

import math
from dataclasses import dataclass

lazy from astropy import units

from skysift.coordinates.fits_header import LazyHeader
from skysift.coordinates.wcs_header import get_axis_type
from skysift.io.images.planes import Plane, get_axis_value

_TEXT_KEYWORDS = ("TELESCOP", "INSTRUME", "OBSERVER", "DATE-OBS", "TIMESYS", "SPECSYS", "BTYPE")
_NUMERIC_KEYWORDS = ("MJD-OBS", "OBSRA", "OBSDEC", "OBSGEO-X", "OBSGEO-Y", "OBSGEO-Z")
_FREQUENCY_KEYWORDS, _REST_FREQUENCY_KEYWORDS = ("FREQ", "REFFREQ", "CFREQ"), ("RESTFRQ", "RESTFREQ")
OBSERVATION_KEYWORDS = _TEXT_KEYWORDS + _NUMERIC_KEYWORDS + _FREQUENCY_KEYWORDS + _REST_FREQUENCY_KEYWORDS
_FREQUENCY_UNITS = {"": "Hz", "hz": "Hz", "khz": "kHz", "mhz": "MHz", "ghz": "GHz", "thz": "THz"}
#: The Astropy equivalency of each velocity axis. AIPS's VELO and FELO are radio and optical.
_DOPPLER_CONVENTIONS = {"VRAD": "radio", "VELO": "radio", "VOPT": "optical", "FELO": "optical"}
#: A smaller value is a placeholder, or is in an undeclared unit.
_MIN_FREQUENCY_HZ = 1e5


@dataclass(frozen=True)
class Observation:
    """The metadata that a cutout inherits from its image.

    Attributes
    ----------
    frequency_hz
        The frequency of the selected plane, or None if the header declares none.
    cards
        Keywords and values, such as TELESCOP, DATE-OBS and RESTFRQ.
    """

    frequency_hz: float | None = None
    cards: tuple[tuple[str, str | float], ...] = ()


def read_observation(headers: list[LazyHeader], plane: Plane) -> Observation:
    """Read the observation from ``headers``, of which the first is the image's own and takes precedence."""
    cards: dict[str, str | float] = {}
    frequency_hz = rest_frequency_hz = None
    for header in reversed(headers):
        cards |= {key: text for key in _TEXT_KEYWORDS if key in header and (text := header.get_string(key))}
        cards |= {
            key: number
            for key in _NUMERIC_KEYWORDS
            if key in header and math.isfinite(number := header.get_float(key))
        }
        frequency_hz = _read_frequency_card(header, _FREQUENCY_KEYWORDS) or frequency_hz
        rest_frequency_hz = _read_frequency_card(header, _REST_FREQUENCY_KEYWORDS) or rest_frequency_hz
    frequency_hz = (
        _read_spectral_axis(headers[0], plane, rest_frequency_hz) or frequency_hz or rest_frequency_hz
    )
    if frequency_hz:
        # PyBDSF reads FREQ from a 2-D image; other programs read RESTFRQ.
        cards |= {"FREQ": frequency_hz, "RESTFRQ": rest_frequency_hz or frequency_hz}
    return Observation(frequency_hz, tuple(cards.items()))


def _read_frequency_card(header: LazyHeader, keywords: tuple[str, ...]) -> float | None:
    for keyword in keywords:
        if keyword in header and (
            frequency_hz := _to_hz(header.get_float(keyword), header.get_unit(keyword))
        ):
            return frequency_hz
    return None


def _read_spectral_axis(header: LazyHeader, plane: Plane, rest_frequency_hz: float | None) -> float | None:
    # A 2-D image often keeps the cards of the degenerate axes that were removed from it.
    for axis, index in enumerate((*plane.position, 0, 0)):
        axis_type = "" if axis in plane.axes else get_axis_type(header, axis)
        if axis_type == "SPECLNMF":  # Obit: fitted terms at the reference frequency, then the sub-bands.
            subband = index + 1 - (header.get_int("NTERM") or 1)
            return _to_hz(header.get_float(f"FREQ{subband:04d}" if subband > 0 else f"CRVAL{axis + 1}"), "")
        if axis_type.startswith("FREQ") or axis_type == "WAVE" or axis_type in _DOPPLER_CONVENTIONS:
            value, unit = get_axis_value(header, axis, index), header.get_string(f"CUNIT{axis + 1}")
            if axis_type.startswith("FREQ"):
                return _to_hz(value, unit)
            if axis_type == "WAVE":
                return _to_hz(value, unit or "m", units.spectral())
            if rest_frequency_hz:
                doppler = getattr(units, f"doppler_{_DOPPLER_CONVENTIONS[axis_type]}")
                return _to_hz(value, unit.lower() or "m/s", doppler(rest_frequency_hz * units.Hz))
    return None


def _to_hz(value: float, unit: str, equivalencies: units.Equivalency | None = None) -> float | None:
    if (unit := _FREQUENCY_UNITS.get(unit.lower(), unit)) != "Hz":
        try:
            value = float(units.Unit(unit).to(units.Hz, value, equivalencies))
        except ValueError, ZeroDivisionError:
            return None
    return value if _MIN_FREQUENCY_HZ <= value < math.inf else None
