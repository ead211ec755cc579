"""Images that are already in memory: HDUs, NDData and arrays."""

from typing import Any

import numpy as np
from astropy.io import fits
lazy from astropy.nddata import NDData
lazy from astropy.wcs import WCS

from skysift.coordinates.fits_header import LazyHeader
from skysift.errors import SkysiftError, suppress_warnings
from skysift.io.errors import translate_decode_errors
from skysift.io.hdus import HduInfo
from skysift.io.images.beam_keywords import BEAM_TABLES, read_table_beam
from skysift.io.images.fits import HduChoice, build_image, select_hdu
from skysift.io.images.image import Image
from skysift.io.images.observation import OBSERVATION_KEYWORDS
from skysift.io.images.planes import Plane, PlaneChoice, choose_plane
from skysift.io.images.stores import ArrayStore, Pixels, Scaling

_BEAM_KEYWORDS = ("BMAJ", "BMIN", "BPA", "CLEANBMJ", "CLEANBMN", "CLEANBPA")


def is_array_header_pair(source: object) -> bool:
    """Return whether ``source`` is an array with its header or WCS, as from ``fits.getdata(header=True)``."""
    return isinstance(source, tuple) and len(source) == 2 and isinstance(source[1], fits.Header | WCS)


def open_in_memory(source: Any, hdu: HduChoice, plane: PlaneChoice) -> Image:
    """Wrap ``source`` without copying or modifying its pixels."""
    if is_array_header_pair(source):
        data, metadata = source
        source = NDData(data, wcs=metadata) if isinstance(metadata, WCS) else NDData(data, meta=metadata)
    if isinstance(source, fits.HDUList):
        return _open_hdu_list(source, hdu, plane)
    if hasattr(source, "header") and hasattr(source, "data") and not hasattr(source, "wcs"):
        return _open_hdu_list([source], None, plane)
    is_nddata = hasattr(source, "wcs") and hasattr(source, "data")
    header = LazyHeader.from_header(_build_nddata_header(source)) if is_nddata else LazyHeader()
    array = _to_array(source.data if is_nddata else source)
    scaling = _get_pending_scaling(array, header)
    if array.dtype.kind == "f" and not scaling.is_identity:
        raise SkysiftError(
            "BSCALE and BZERO may or may not have been applied to this float array; pass the HDU"
        )
    store, selected_plane = _make_array_store(array, getattr(source, "mask", None), header, plane, scaling)
    image = build_image(store, [header], selected_plane)
    image.unit = str(getattr(source, "unit", None) or image.unit)
    return image


def _open_hdu_list(hdus: Any, choice: HduChoice, plane: PlaneChoice) -> Image:
    with suppress_warnings(), translate_decode_errors("FITS data"):
        infos = (HduInfo(index, LazyHeader.from_header(hdu.header)) for index, hdu in enumerate(hdus))
        selected = select_hdu(infos, choice)
        array, header = _to_array(hdus[selected.index].data), selected.cards
        if "BSCALE" in header or "BZERO" in header or "BLANK" in header:
            # When Astropy scales the data on first access, it removes those cards.
            header = LazyHeader.from_header(hdus[selected.index].header)
        tables = [hdu for hdu in hdus if hdu.name in BEAM_TABLES]
    store, selected_plane = _make_array_store(array, None, header, plane, _get_pending_scaling(array, header))
    return build_image(
        store,
        [header, LazyHeader.from_header(hdus[0].header)] if selected.index else [header],
        selected_plane,
        lambda: (
            read_table_beam(tables[0], selected_plane.channel, selected_plane.polarisation)
            if tables
            else None
        ),
    )


def _to_array(data: object) -> Pixels:
    try:
        array = np.asarray(data)
    except ValueError:
        raise SkysiftError("the rows differ in length") from None
    if array.dtype.kind not in "biuf":
        raise SkysiftError(f"not an image of real numbers, but a {type(data).__name__} of {array.dtype}")
    return array


def _get_pending_scaling(array: Pixels, header: LazyHeader) -> Scaling:
    """Return the part of the header's scaling that Astropy has not applied to ``array``."""
    if "BITPIX" not in header:
        return Scaling()
    scaling, stored_dtype = Scaling.from_header(header), np.dtype(header.get_dtype())
    if array.dtype.newbyteorder(">") == stored_dtype:
        return scaling
    if array.dtype.kind in "iu" and array.itemsize == stored_dtype.itemsize and scaling.blank is not None:
        return Scaling(blank=scaling.blank + int(scaling.zero))  # BZERO has only changed the signedness.
    return Scaling()


def _make_array_store(
    array: Pixels, mask: Any, header: LazyHeader, choice: PlaneChoice, scaling: Scaling
) -> tuple[ArrayStore, Plane]:
    plane = choose_plane(header, array.shape[::-1], choice)
    index = plane.get_array_index(slice(None), slice(None))
    plane_mask = np.broadcast_to(np.asarray(mask, bool), array.shape)[index] if np.any(mask) else None
    return ArrayStore(array[index], scaling, plane_mask), plane


def _build_nddata_header(source: Any) -> fits.Header:
    """Combine the WCS with the other cards of the metadata, whose own WCS cards may be out of date."""
    metadata = getattr(source, "meta", None) or {}
    if source.wcs is None and isinstance(metadata, fits.Header):
        return metadata
    if source.wcs is not None and not isinstance(source.wcs, WCS):
        raise SkysiftError("its WCS is not an astropy.wcs.WCS; cut images with Cutout2D, which keeps one")
    values = {str(key).upper(): value for key, value in metadata.items()}
    with suppress_warnings():
        header = fits.Header() if source.wcs is None else source.wcs.to_header(relax=True)
        for keyword in (*_BEAM_KEYWORDS, "BUNIT", *OBSERVATION_KEYWORDS):
            value: Any = values.get(keyword)
            if keyword in _BEAM_KEYWORDS and hasattr(value, "to_value"):
                value = value.to_value("deg")
            is_number = isinstance(value, int | float | np.number) and np.isfinite(value)
            if is_number or (isinstance(value, str) and value.isascii() and value.isprintable()):
                # The comment may declare the unit.
                header[keyword] = (
                    value,
                    metadata.comments[keyword] if isinstance(metadata, fits.Header) else "",
                )
        if isinstance(metadata, fits.Header):
            header.extend(card for card in metadata.cards if card.keyword == "HISTORY")
    return header
