"""Typed access to a FITS header whose cards Astropy parses on demand."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, Self

from astropy.io import fits

from skysift.errors import SkysiftError, suppress_warnings

CARD_LENGTH = fits.Card.length
#: FITS stores every type big-endian.
_DTYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}


@lru_cache(maxsize=4096)
def _parse_card(image: str, attribute: Literal["value", "comment"]) -> object:
    """Parse part of a card; None if it is invalid. The files of a survey share most cards."""
    if image[8:9] != "=":
        return None
    if image[9:10] != " ":  # Some programs omit the space of the value indicator.
        image = f"{image[:9]} {image[9:-1]}"
    try:
        return getattr(fits.Card.fromstring(image), attribute)
    except fits.VerifyError, ValueError:
        return None


class LazyHeader:
    """The cards of one header. Of duplicate keywords the last applies, as in wcslib.

    A ``fits.Header`` would parse each card again for every file, which doubles the time to read a cutout.
    """

    def __init__(self, text: str = "") -> None:
        self.text = text
        starts = range(0, len(text), CARD_LENGTH)
        self.images = {
            text[start : start + 8].rstrip(): text[start : start + CARD_LENGTH] for start in starts
        }

    @classmethod
    def from_header(cls, header: fits.Header) -> Self:
        """Wrap an Astropy header."""
        with suppress_warnings():
            return cls("".join(card.image for card in header.cards))

    def __contains__(self, keyword: str) -> bool:
        return keyword in self.images

    def __iter__(self) -> Iterator[str]:
        return iter(self.images)

    def _get_value(self, keyword: str) -> object:
        return _parse_card(self.images[keyword], "value") if keyword in self.images else None

    def get_unit(self, keyword: str) -> str:
        """Return the unit in square brackets in the comment of a card, or "" if there is none."""
        match = re.search(r"\[(.+?)\]", str(_parse_card(self.images.get(keyword, ""), "comment")))
        return match[1] if match else ""

    def get_string(self, keyword: str) -> str:
        """Return the value of a string card, or "" if there is none."""
        value = self._get_value(keyword)
        return value.strip() if isinstance(value, str) else ""

    def get_float(self, keyword: str, default: float = math.nan) -> float:
        """Return the value of a numeric card, quoted or not, or ``default`` if there is none."""
        value = self._get_value(keyword)
        try:
            return float(value) if isinstance(value, int | float | str) else default
        except ValueError:
            return default

    def require_float(self, keyword: str, default: float = math.nan) -> float:
        """Return the finite value of a card. ``default`` applies only if ``keyword`` is absent."""
        if not math.isfinite(value := self.get_float(keyword) if keyword in self else default):
            raise SkysiftError(f"{keyword} is not a number")
        return value

    def get_int(self, keyword: str) -> int | None:
        """Return the exact value of an integer card."""
        value = self._get_value(keyword)
        return int(value) if isinstance(value, int | float) and value % 1 == 0 else None

    def require_count(self, keyword: str, default: int | None = None) -> int:
        """Return the value of a card that gives a size, without which the file cannot be read."""
        value = self.get_int(keyword) if keyword in self else default
        if value is None or value < 0:
            raise SkysiftError(f"the FITS header is damaged: {keyword} is missing or is not a count")
        return value

    def get_axis_lengths(self, prefix: str = "NAXIS") -> tuple[int, ...]:
        """Return the length of each axis, in FITS order."""
        return tuple(self.require_count(f"{prefix}{axis + 1}") for axis in range(self.require_count(prefix)))

    def get_dtype(self, keyword: str = "BITPIX") -> str:
        """Return the NumPy type of the stored values."""
        if (bitpix := self.get_int(keyword)) not in _DTYPES:
            raise SkysiftError(f"the FITS header is damaged: {keyword} is not a FITS data type")
        return _DTYPES[bitpix]

    def search_history(self, substring: str) -> Iterator[str]:
        """Yield the HISTORY lines that contain ``substring``, latest first."""
        end = len(self.text)
        while (index := self.text.rfind(substring, 0, end)) >= 0:
            end = index - index % CARD_LENGTH
            if self.text.startswith("HISTORY", end):
                yield self.text[end + 8 : end + CARD_LENGTH].strip()
