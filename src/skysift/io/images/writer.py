"""FITS images derived from another image: maps and cutouts."""

import re
from contextlib import suppress
from datetime import datetime

from astropy.io import fits

from skysift.coordinates.beam import Beam
from skysift.coordinates.wcs import CelestialWcs
from skysift.io.images.observation import Observation
from skysift.io.images.stores import Pixels


def make_image_hdu(
    pixels: Pixels,
    sky: CelestialWcs | None,
    *,
    x0: float = 0,
    y0: float = 0,
    step: float = 1,
    beam: Beam | None = None,
    unit: str = "",
    observation: Observation | None = None,
) -> fits.PrimaryHDU:
    """Make an HDU whose ``pixels[j, i]`` is centred on ``(x0 + i step, y0 + j step)`` of the parent image.

    ``sky`` and ``observation`` are the parent's. IRAF's LTV and LTM cards record the same transform, so
    DS9 shows the parent's pixels as physical coordinates even without a WCS.
    """
    hdu = fits.PrimaryHDU(pixels, header=None if sky is None else sky.to_header(x0, y0, step))
    header = hdu.header
    if unit:
        header["BUNIT"] = _to_ascii(unit)
    if beam is not None:
        sky_beam = Beam.from_pixels(*beam.to_pixels(sky), sky) if beam.unit == "px" else beam
        header.update(sky_beam.to_header_cards())
    for keyword, value in observation.cards if observation else ():
        if keyword != "DATE-OBS":
            header[keyword] = _to_ascii(value) if isinstance(value, str) else value
        elif date := _to_iso_date(str(value)):
            header[keyword] = date
    for axis, start in ((1, x0), (2, y0)):
        header[f"LTM{axis}_{axis}"] = float(1 / step)
        header[f"LTV{axis}"] = float(1 - (start + 1) / step)
    return hdu


def _to_ascii(text: str) -> str:
    """Return the printable ASCII characters of ``text`` that fit in one card."""
    return re.sub(r"[^ -~]", "", re.sub("Î¼|µ|μ", "u", text))[:68]


def _to_iso_date(text: str) -> str | None:
    """Convert DATE-OBS to the form that the FITS standard requires. Return None if it is not a date."""
    if match := re.fullmatch(r"(\d\d)/(\d\d)/(\d\d)", text):  # The standard's form until 1999.
        text = f"19{match[3]}-{match[2]}-{match[1]}"
    with suppress(ValueError):
        timestamp = datetime.fromisoformat(text.replace("/", "-", 2).replace("/", "T"))
        if re.fullmatch(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?)?", text):
            return text
        return timestamp.replace(tzinfo=None).isoformat()
    return None
