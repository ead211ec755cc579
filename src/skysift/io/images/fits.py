"""Selection of the image in a FITS file or HDU list, and of its metadata."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from astropy.io import fits

from skysift.coordinates.beam import Beam
from skysift.coordinates.fits_header import LazyHeader
from skysift.coordinates.wcs import CelestialWcs
from skysift.coordinates.wcs_header import extract_celestial_header
from skysift.errors import SkysiftError, suppress_warnings
from skysift.io.errors import NotAnImageError, format_name_list, translate_decode_errors
from skysift.io.files import RandomAccessFile, open_file
from skysift.io.hdus import FITS_MAGIC, HduInfo, iter_hdus
from skysift.io.images.beam_keywords import BEAM_TABLES, find_beam, read_table_beam
from skysift.io.images.compressed import TiledStore
from skysift.io.images.image import Image
from skysift.io.images.observation import read_observation
from skysift.io.images.planes import Plane, PlaneChoice, choose_plane, describe_plane
from skysift.io.images.stores import FitsStore, Scaling, Store

#: An HDU's number, counting from 0, or its EXTNAME.
type HduChoice = int | str | None

#: A row of a beam table takes 20 bytes, so this allows for a million planes.
_MAX_BEAM_TABLE_BYTES = 2**25


def open_fits(file: RandomAccessFile, head: bytes, hdu: HduChoice, plane: PlaneChoice) -> Image:
    """Open the image that ``hdu`` selects in a FITS file, or else the first."""
    hdus = iter_hdus(file, head)
    primary = next(hdus)
    selected = select_hdu(chain([primary], hdus), hdu)
    header = selected.cards
    selected_plane = choose_plane(header, get_axis_lengths(header), plane)
    selected.check_not_truncated(file)
    store: Store
    if _is_tile_compressed(header):
        store = TiledStore.from_hdu(file, selected, selected_plane)
    else:
        store = FitsStore(
            (file,), selected_plane, selected.offset, header.get_dtype(), Scaling.from_header(header)
        )
    headers = [header] if selected is primary else [header, primary.cards]
    return build_image(store, headers, selected_plane, lambda: _read_beam_table(file, hdus, selected_plane))


def list_image_hdus(path: Path) -> list[str]:
    """List the number, and the name if any, of each readable HDU that contains an image."""
    labels = []
    with suppress(SkysiftError, IsADirectoryError, PermissionError):
        file, head = open_file(path)
        for hdu in iter_hdus(file, head) if head.startswith(FITS_MAGIC) else ():
            if get_axis_lengths(hdu.cards):
                name = hdu.cards.get_string("EXTNAME")
                labels.append(f"{hdu.index} ({name})" if name else str(hdu.index))
    return labels


def select_hdu(hdus: Iterable[HduInfo], choice: HduChoice) -> HduInfo:
    """Return the HDU that ``choice`` names, or the first that contains an image."""
    requested = None if choice is None else str(choice).strip().upper()
    labels = []
    for hdu in hdus:
        name, is_image = hdu.cards.get_string("EXTNAME"), bool(get_axis_lengths(hdu.cards))
        if is_image and requested in (None, str(hdu.index), name.upper() or ("" if hdu.index else "PRIMARY")):
            return hdu
        kind = "image" if is_image else "table" if "TFIELDS" in hdu.cards else "no image"
        labels.append(f"{hdu.index} ({name + ': ' if name else ''}{kind})")
    may_be_catalogue = choice is None and any(label.endswith("table)") for label in labels)
    location = "" if choice is None else f" in HDU {choice}"
    raise (NotAnImageError if may_be_catalogue else SkysiftError)(
        f"no image{location}; the HDUs are {format_name_list(labels, 12)}"
    )


def get_axis_lengths(header: LazyHeader) -> tuple[int, ...]:
    """Return the axis lengths of an HDU's image; empty if it contains no image."""
    if _is_tile_compressed(header):
        lengths = header.get_axis_lengths("ZNAXIS")
    elif header.get_string("XTENSION") in ("", "IMAGE", "IUEIMAGE"):
        lengths = header.get_axis_lengths()
    else:
        return ()
    return lengths if len(lengths) > 1 and all(lengths) else ()


def build_image(
    store: Store,
    headers: list[LazyHeader],
    plane: Plane,
    read_beam_table: Callable[[], Beam | None] = lambda: None,
) -> Image:
    """Combine ``store`` with its metadata. ``headers`` has the image's own, then any other primary header."""
    header, sky, notes = headers[0], None, []
    if plane.on_sky:
        try:
            sky = CelestialWcs(extract_celestial_header(header, plane.axes), plane.shape)
        except SkysiftError as error:
            notes.append(f"positions are in pixels only, because the WCS is unusable: {error}")
    beam, beam_source = find_beam(headers, read_beam_table)
    if beam and sky is None:
        beam, beam_source = None, f"the {beam_source} cannot be used without a pixel scale"
    return Image(
        store,
        unit=header.get_string("BUNIT") or headers[-1].get_string("BUNIT"),
        sky=sky,
        beam=beam,
        beam_source=beam_source,
        observation=read_observation(headers, plane),
        notes=(*notes, *describe_plane(header, plane)),
        header_checksum=zlib.crc32("".join(header.text for header in headers).encode()),
    )


def _is_tile_compressed(header: LazyHeader) -> bool:
    return header.get_string("XTENSION") == "BINTABLE" and bool(header.get_int("ZIMAGE"))


def _read_beam_table(file: RandomAccessFile, following_hdus: Iterator[HduInfo], plane: Plane) -> Beam | None:
    """Read the beam of ``plane`` from the first beam table in ``following_hdus``."""
    with suppress(SkysiftError):  # The image is usable even if a later HDU is damaged.
        for hdu in following_hdus:
            if hdu.cards.get_string("EXTNAME") in BEAM_TABLES and hdu.size < _MAX_BEAM_TABLE_BYTES:
                hdu.check_not_truncated(file)
                with suppress_warnings(), translate_decode_errors("beam table"):
                    header = fits.Header.fromstring(hdu.cards.text).tostring().encode("ascii", "replace")
                    table = fits.BinTableHDU.fromstring(header + file.read(hdu.offset, hdu.size))
                    return read_table_beam(table, plane.channel, plane.polarisation)
    return None
