"""The mapping between an image's pixels and celestial positions."""

import math
import re
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from astropy.io import fits
from numpy.typing import ArrayLike, NDArray
lazy from astropy.wcs import WCS, Wcsprm

from skysift.array_types import Floats
from skysift.coordinates.fits_header import LazyHeader
from skysift.coordinates.frames import Frame
from skysift.coordinates.spherical import to_unit_vectors
from skysift.coordinates.wcs_header import extract_celestial_header, find_sky_axes
from skysift.errors import SkysiftError, suppress_warnings

_GALACTIC_SYSTEMS = {"GLON": "Galactic", "SLON": "Supergalactic"}
_CYLINDRICAL_PROJECTIONS = ("CAR", "CEA", "CYP", "MER")
_TANGENT_PLANE_PROJECTIONS = ("SIN", "NCP", "TAN")
#: A position, then its neighbours for central differences, in pixels.
STENCIL_X, STENCIL_Y = np.array([0, 0.5, 0, -0.5, 0]), np.array([0, 0, 0.5, 0, -0.5])


class CelestialWcs:
    """The celestial coordinates of an image. Pixels are 0-based, and positions are ICRS degrees.

    Parameters
    ----------
    header_text
        A standard header with two celestial axes. See `from_header` for any other.
    shape
        The image's rows and columns, if known.

    Attributes
    ----------
    frame : Frame
        The frame of the header's own coordinates.
    projection : str
        The projection's code, such as SIN.
    matrix : list
        Arcseconds east (first row) and north (second row) per pixel in x and y. An interferometer's
        beam is the same in every pixel of the plane that it was imaged on, so for SIN, NCP and TAN this
        applies at the reference pixel. For other projections it applies at the image's centre.
    pixel_arcsec : float
        The side of a square with the area of that pixel.
    """

    def __init__(self, header_text: str, shape: tuple[int, int] | None = None) -> None:
        self._header_text, self._shape = header_text, shape
        # Astropy modifies the wcslib structure in place around each call, with the GIL released.
        self._lock = threading.Lock()
        try:
            if "-TAN" in header_text or "-TPV" in header_text:
                self._header_text = _resolve_distortion(header_text)
            self._wcslib = wcslib = Wcsprm(self._header_text.encode(), relax=True, warnings=False)
            self.projection = wcslib.ctype[0][5:8]  # set() rewrites TPV as TAN.
            wcslib.cdfix()
            wcslib.unitfix()
            wcslib.set()
            if shape and self.projection in _CYLINDRICAL_PROJECTIONS:
                # Galactic plane surveys can put the reference pixel more than 180° from the image.
                wcslib.bounds_check(pix2world=False, world2pix=True)
                if wcslib.cylfix(shape[::-1]) == 0:
                    self._header_text = wcslib.to_header()
        except (ValueError, MemoryError) as error:
            raise SkysiftError(str(error).strip().splitlines()[-1].rstrip(".")) from error
        self._axis_order = (wcslib.lng, wcslib.lat)
        if sorted(self._axis_order) != [0, 1]:
            raise SkysiftError("the sky axes have no projection")
        self.frame = _get_frame(wcslib)
        (a, b), (c, d) = self.matrix = self._compute_nominal_jacobian()
        self.pixel_arcsec = math.sqrt(abs(a * d - b * c))
        if not 0 < self.pixel_arcsec < 360 * 3600:
            raise SkysiftError(f"the pixel size is {self.pixel_arcsec:g}″; expected above 0 and below 360°")

    @classmethod
    def from_header(cls, header: fits.Header) -> Self:
        """Read the celestial axes of an Astropy header."""
        lazy_header = LazyHeader.from_header(header)
        if (axes := find_sky_axes(lazy_header, 9)) is None:
            raise SkysiftError("the header has no sky axes")
        width, height = (lazy_header.get_int(f"NAXIS{axis + 1}") for axis in axes)
        return cls(extract_celestial_header(lazy_header, axes), (height, width) if height and width else None)

    def __reduce__(self) -> tuple[type[Self], tuple[str, tuple[int, int] | None]]:
        return type(self), (self._header_text, self._shape)

    def to_icrs(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Return RA and Dec of pixel positions; NaN outside the projection's domain."""
        return self.frame.to_icrs(*self._to_world(x, y))

    def to_pixel(self, ra: ArrayLike, dec: ArrayLike) -> tuple[Floats, Floats]:
        """Return pixel positions of RA and Dec; NaN where the projection has none, as on the far side."""
        world = self.frame.from_icrs(ra, dec)
        pixels = self._transform(self._wcslib.s2p, "pixcrd", *(world[axis] for axis in self._axis_order))
        return pixels[..., 0], pixels[..., 1]

    def is_on_sky(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.bool_]:
        """Return whether pixel positions, which broadcast together, are inside the projection's domain."""
        longitude, latitude = self._to_world(x, y)
        return np.isfinite(longitude) & (np.abs(latitude) <= 90)

    def compute_jacobian(self, x: ArrayLike, y: ArrayLike, *, icrs: bool = False) -> Floats:
        """Compute the matrix from pixel offsets to arcseconds east and north at each position.

        Parameters
        ----------
        x, y
            Pixel positions, which broadcast together.
        icrs
            Refer to ICRS north. The default is north in the header's frame, to which BPA refers.

        Returns
        -------
        ndarray
            Shape ``(..., 2, 2)``, laid out as `matrix`. NaN within half a pixel of a position off the sky.
        """
        to_world = self.to_icrs if icrs else self._to_world
        return compute_stencil_jacobian(*to_world(np.add.outer(x, STENCIL_X), np.add.outer(y, STENCIL_Y)))

    def _compute_nominal_jacobian(self) -> list[list[float]]:
        wcslib = self._wcslib
        is_tangent_plane = self.projection in _TANGENT_PLANE_PROJECTIONS and wcslib.theta0 == 90
        if self._shape and not is_tangent_plane:
            jacobian = self.compute_jacobian((self._shape[1] - 1) / 2, (self._shape[0] - 1) / 2)
            if np.isfinite(jacobian).all():
                return jacobian.tolist()
        cdelt, pc = wcslib.get_cdelt().tolist(), wcslib.get_pc().tolist()
        matrix = [[3600 * cdelt[axis] * term for term in pc[axis]] for axis in self._axis_order]
        if wcslib.lonpole == 180 or wcslib.theta0 != 90:
            return matrix
        # In a zenithal projection, north at the reference pixel is at the native longitude LONPOLE.
        angle = math.radians(wcslib.lonpole - 180)
        return np.matmul(
            [[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]], matrix
        ).tolist()

    def _to_world(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        world = self._transform(self._wcslib.p2s, "world", x, y)
        return world[..., self._axis_order[0]], world[..., self._axis_order[1]]

    def _transform(
        self, method: Callable[..., dict[str, Floats]], result_key: str, first: ArrayLike, second: ArrayLike
    ) -> Floats:
        pairs = np.empty((*np.broadcast(first, second).shape, 2))
        pairs[..., 0], pairs[..., 1] = first, second
        if pairs.size == 0:
            return pairs
        with self._lock:
            return method(pairs.reshape(-1, 2), 0)[result_key].reshape(pairs.shape)

    @cached_property
    def wcs(self) -> WCS:
        """The same coordinates as a 2-D Astropy WCS, in the header's own frame."""
        with suppress_warnings():
            return WCS(fits.Header.fromstring(self._header_text))

    @cached_property
    def _standard_header(self) -> fits.Header:
        """The cards to write, with the pixel scale in CDELT, where radio software reads it."""
        with suppress_warnings():
            header = self.wcs.to_header(relax=True)
        cdelt, pc = self._wcslib.get_cdelt(), self._wcslib.get_pc()
        # TPV's polynomial applies between PC and CDELT, so a factor cannot move from one to the other.
        if self.projection != "TPV" and not math.isclose(abs(np.linalg.det(pc)), 1):
            scale = np.copysign(np.hypot(*pc.T), pc.diagonal())
            cdelt, pc = cdelt * scale, pc / scale[:, None]
        for keyword in [keyword for keyword in header if re.fullmatch(r"(PC|CD)\d_\d|CDELT\d", keyword)]:
            del header[keyword]
        prefix = "CD" if self.projection == "TPV" and (cdelt == 1).all() else "PC"
        if prefix == "PC":
            header.update(CDELT1=cdelt[0], CDELT2=cdelt[1])
        if self.projection == "TPV" or (pc != np.eye(2)).any():
            header.update({f"{prefix}{i + 1}_{j + 1}": term for (i, j), term in np.ndenumerate(pc)})
        return header

    def to_header(self, x0: float = 0, y0: float = 0, step: float = 1) -> fits.Header:
        """Return WCS cards for a grid whose pixel ``(i, j)`` is centred on ``(x0 + i step, y0 + j step)``."""
        header = self._standard_header.copy()
        for keyword, start in (("CRPIX1", x0), ("CRPIX2", y0)):
            header[keyword] = float((header[keyword] - 1 - start) / step + 1)
        scale_pattern = r"(PC|CD)\d_\d" if self.projection == "TPV" else r"CDELT\d"
        for keyword in list(header) if step != 1 else ():
            if re.fullmatch(scale_pattern, keyword):
                header[keyword] *= float(step)
            elif powers := re.fullmatch(r"[AB]P?_(\d)_(\d)", keyword):  # SIP distortion
                header[keyword] *= float(step) ** (int(powers[1]) + int(powers[2]) - 1)
        return header


def compute_stencil_jacobian(longitude: Floats, latitude: Floats) -> Floats:
    """Compute `CelestialWcs.compute_jacobian` from the stencil's sky positions, along the last axis."""
    neighbours = to_unit_vectors(longitude[..., 1:], latitude[..., 1:])
    east = to_unit_vectors(longitude[..., 0] + 90, 0)
    north = to_unit_vectors(longitude[..., 0], latitude[..., 0] + 90)
    differences = neighbours[..., :2, :] - neighbours[..., 2:, :]
    jacobian = 3600 * np.degrees(np.stack([east, north], axis=-2) @ differences.mT)
    jacobian[~(np.abs(latitude) <= 90).all(axis=-1)] = np.nan
    return jacobian


def _resolve_distortion(header_text: str) -> str:
    """Apply Astropy's rules for SCAMP's PV terms: TAN with them is TPV, and TPV excludes SIP."""
    if "PV1_" not in header_text and "PV2_" not in header_text:
        return header_text
    with suppress_warnings():
        return WCS(fits.Header.fromstring(header_text)).to_header(relax=True).tostring(endcard=False)


def _get_frame(wcslib: Wcsprm) -> Frame:
    """Return the frame, after wcslib has applied the FITS standard's defaults for RADESYS and EQUINOX."""
    if wcslib.lngtyp in _GALACTIC_SYSTEMS:
        return Frame(_GALACTIC_SYSTEMS[wcslib.lngtyp])
    if wcslib.lngtyp not in ("RA", "ELON"):
        raise SkysiftError(f"the coordinate system {wcslib.lngtyp}, {wcslib.lattyp} is not supported")
    if wcslib.radesys == "GAPPT":
        raise SkysiftError("apparent coordinates (GAPPT) are not supported")
    equinox = None if math.isnan(wcslib.equinox) else float(wcslib.equinox)
    return Frame("Ecliptic" if wcslib.lngtyp == "ELON" else wcslib.radesys, equinox)
